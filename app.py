"""Defect Lab: `streamlit run app.py`."""

import streamlit as st

from lab.ui.server import MIDDLEWARE, lifespan
from lab.ui.session import friendly


def main() -> None:
    pages = [
        st.Page("pages/home.py", title="Home", icon=":material/home:", default=True),
        st.Page("pages/data.py", title="Data", icon=":material/counter_1:"),
        st.Page("pages/train.py", title="Train", icon=":material/counter_2:"),
        st.Page("pages/generate.py", title="Generate", icon=":material/counter_3:"),
        st.Page("pages/compare.py", title="Compare", icon=":material/counter_4:"),
        st.Page("pages/classify.py", title="Classify", icon=":material/counter_5:"),
        st.Page("pages/lessons.py", title="Lessons", icon=":material/school:"),
    ]
    with friendly():
        st.navigation(pages, position="top").run()


app = st.App(main, lifespan=lifespan, middleware=MIDDLEWARE)
