def unique(addresses):
    """The first spelling of each address, in order. Letter case makes no difference."""
    seen = []
    kept = []
    for address in addresses:
        if address.lower() not in seen:
            seen.append(address.lower())
            kept.append(address)
    return kept
