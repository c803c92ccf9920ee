"""R formulas, compiled to a frozen encoder. No part of a formula is ever run as Python."""
