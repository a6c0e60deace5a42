"""Defect Lab: `streamlit run app.py`."""

import streamlit as st

from lab.ui.server import MIDDLEWARE, lifespan
from lab.ui.session import friendly


def main() -> None:
    # No icons: Streamlit would fetch each from Google as the tab's icon.
    steps = ("data", "train", "generate", "compare", "classify")
    pages = [
        st.Page("pages/home.py", title="Home", default=True),
        *(
            st.Page(f"pages/{name}.py", title=f"{n} {name.title()}")
            for n, name in enumerate(steps, 1)
        ),
        st.Page("pages/lessons.py", title="Lessons"),
    ]
    with friendly():
        st.navigation(pages, position="top").run()


app = st.App(main, lifespan=lifespan, middleware=MIDDLEWARE)
