"""Defect Lab. The names here are its Python API; each is imported on first use."""

import importlib
from typing import Any

_MODULES = {
    "errors": ["LabError"],
    "workspace": ["Workspace"],
    "augmenters.settings": ["Targets"],
    "data.variation_settings": ["Geometric"],
    "data.record": ["Edit"],
    "features.weights": ["fetch_weights"],
    "workflows.importing": ["import_dataset", "add_photos", "preview_layout"],
    "workflows.editing": ["resplit", "edit_dataset", "undo_edit", "make_long_tailed"],
    "workflows.deleting": ["delete", "restore", "empty_trash"],
    "workflows.reports": ["audit_dataset", "model_card"],
    "workflows.train": ["train"],
    "workflows.sample": ["sample"],
    "workflows.quality": ["measure_quality"],
    "workflows.share_run": ["export_run", "import_run", "export_decoder"],
    "workflows.rebalance": ["rebalance"],
    "workflows.compare": ["compare"],
    "workflows.maps": ["map_comparison"],
    "workflows.experiments": ["run_experiment"],
    "workflows.fit": ["fit", "save_cell", "set_max_escape"],
    "workflows.predict": ["predict", "export_classifier"],
    "workflows.calls": ["keep_calls"],
    "workflows.marking": ["mark_photo"],
    "workflows.demo": ["install_demo", "simulate_photos"],
    "workflows.doctor": ["doctor"],
    "workflows.publish": ["publish"],
    "workflows.xsdd": ["fetch_xsdd"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"lab.{_HOMES[name]}"), name)
