from lab.ui import lessons
from lab.ui.current import needed_dataset
from lab.ui.session import start_page
from lab.ui.widgets import show_tabs

workspace = start_page(
    "Lessons", "Five things that trip people up, and a tool to make a class rare. Guess first."
)
dataset = needed_dataset(workspace)

views = {
    "Accuracy hides rare classes": lessons.accuracy_hides,
    "A random split flatters": lessons.random_split_flatters,
    "Ghosts and blur": lessons.ghosts_and_blur,
    "Does it only copy?": lessons.does_it_copy,
    "The paper's two phases": lessons.two_phases,
    "Make it long-tailed": lessons.long_tail,
}
show_tabs(views, "lesson", dataset, workspace)
