"""What a user asks for. Pages, commands and the Python API all end up here."""
