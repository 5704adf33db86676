"""Classes of boards that one measurement serves."""
