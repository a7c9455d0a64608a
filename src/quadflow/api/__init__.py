"""quadflow from Python: for notebooks, hand-written DAGs and the command line."""
