"""Turn a fit into the plain records that `report` renders."""
