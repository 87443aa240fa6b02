"""Run records and sealed content: atomic, locked and versioned."""
