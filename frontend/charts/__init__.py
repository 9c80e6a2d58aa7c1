"""Charts as SVG, drawn on the server and coloured by charts.css.

Except in a DAG, horizontal positions are percentages: a chart stretches to any screen while its text keeps its size.
"""
