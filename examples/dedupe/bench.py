import zlib

from src.dedupe import unique

addresses = [f"{'User' if n % 3 else 'user'}{n * n % 14009}@example.com" for n in range(14000)]
kept = unique(addresses)
print(len(kept), "addresses, checksum", zlib.crc32(" ".join(kept).encode()))
