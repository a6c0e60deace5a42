"""The process of one job: wait for its turn, run the workflow, and write down how it went."""

import os
import shutil
import sys
import threading
import time
import traceback
import zipfile
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

import lab
from lab import progress
from lab.errors import EXPECTED, LabError, StoppedError, explain
from lab.jobs.outcomes import outcome, revision_of
from lab.jobs.queue import INPUT, OUTPUT, PHOTOS, Job, JobStatus, all_jobs, job_folders
from lab.sharing import Rights

REPORT_SECONDS = 0.3
GRACE_SECONDS = 30  # from a request to stop until the process is ended


class Worker:
    def __init__(self, job: Job) -> None:
        self.job, self.workspace = job, job.record.workspace
        self.halt = ""  # why the job must stop
        self._reported_at = 0.0

    def tell(self, **status: Any) -> None:
        JobStatus(**status).write(self.job.folder / "status.json")

    def listen(self, fraction: float, text: str) -> None:
        if self.halt:
            raise StoppedError(self.halt)
        if time.monotonic() - self._reported_at > REPORT_SECONDS:
            self._reported_at = time.monotonic()
            self.tell(state="running", fraction=min(1, fraction), text=text)

    def wait_for_turn(self) -> None:
        folder = self.job.folder
        while any(job.folder < folder and job.is_active for job in all_jobs(folder.parent)):
            if (folder / "stop").exists():
                raise StoppedError("Stopped before it began.")
            time.sleep(0.2)

    def watch(self) -> None:
        """In a thread, so that a workflow stuck in one long call still ends."""
        began, rights = time.monotonic(), Rights(self.workspace)
        try:
            while not (self.job.folder / "stop").exists():
                time.sleep(0.2 if rights.is_owner else 1)
                if not rights.is_owner:
                    rights.check_disk(*job_folders(self.workspace))
                    rights.check_job_time(time.monotonic() - began)
            self.halt = "Stopped."
        except LabError as error:
            self.halt = str(error)
        time.sleep(GRACE_SECONDS)
        self.tell(state="stopped", text=self.halt)
        os._exit(1)

    def work(self) -> Any:
        folder, record = self.job.folder, self.job.record
        output, arguments = folder / "output", dict(record.arguments)
        if arguments.get("source") == INPUT:
            arguments["source"] = folder / "input" / PHOTOS
        if "out" in arguments:
            arguments["out"] = arguments["out"].replace(OUTPUT, str(output))
        if record.workflow != "fetch_weights":
            arguments["workspace"] = self.workspace
        result = getattr(lab, record.workflow)(**arguments)
        if output.exists():
            with zipfile.ZipFile(self.job.archive, "w") as archive:  # Images do not compress.
                for path in sorted(output.rglob("*")):
                    archive.write(path, path.relative_to(output))
        return result

    def run(self) -> None:
        try:
            self.wait_for_turn()
            threading.Thread(target=self.watch, daemon=True).start()
            self.tell(state="running", text="Starting")
            item = self.workspace.with_id(self.job.record.item)
            has_download = "out" in self.job.record.arguments
            revision = revision_of(item, self.workspace) if item and has_download else ""
            with progress.listening(self.listen):
                result = self.work()
            status: dict[str, Any] = {
                "state": "finished",
                "text": outcome(result),
                "result": result.item.id if hasattr(result, "item") else "",
                "revision": revision,
            }
            if self.job.record.workflow == "add_photos":
                status |= {"revision": result.revision, "is_empty": not result.record.intake.images}
        except Exception as error:
            if not isinstance(error, EXPECTED):
                traceback.print_exc()
            status = {
                "state": "stopped" if isinstance(error, StoppedError) else "failed",
                "text": explain(error),
            }
        for scratch in ("input", "output"):  # First, so that a full disk has room for the status.
            shutil.rmtree(self.job.folder / scratch, ignore_errors=True)
        self.tell(**status)


if __name__ == "__main__":
    job_folder = Path(sys.argv[1])
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))  # Pages come first.
    with FileLock(job_folder.parent / ".lock"):  # held by `submit` until the record is written
        worker = Worker(Job(job_folder))
    worker.run()
