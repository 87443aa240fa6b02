"""A small cache that drops the entry which was used longest ago."""


class Cache:
    def __init__(self, capacity):
        self.capacity = capacity
        self.hits = self.misses = 0
        self._entries = {}

    def get(self, key, compute):
        if key in self._entries:
            self.hits += 1
            value = self._entries.pop(key)
        else:
            self.misses += 1
            value = compute(key)
        self._entries[key] = value
        if len(self._entries) > self.capacity:
            del self._entries[next(iter(self._entries))]
        return value

    @property
    def hit_rate(self):
        return self.hits / max(self.hits + self.misses, 1)
