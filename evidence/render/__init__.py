"""Terminal, Markdown and HTML views of what actions return."""
