"""The part of a live session that runs inside IPython. perch itself speaks MCP, and keeps the output.

main starts IPython. A Channel carries the messages to and from perch. Cells runs the cells that perch
submits, with the help of Interrupts, Figures and Unattended, and Prompt shares the main thread between
those cells and the person. The other modules serve `tools`, --package, the docs, the list of variables and the survey.

An exception in this package must neither end the session nor leave perch waiting: the person would lose their variables.
"""
