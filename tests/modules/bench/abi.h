/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What tests/bench/pool.c and address.c ask of rdmareg_bench.ko. */
#ifndef BENCH_ABI_H
#define BENCH_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define BENCH_DEVICE "rdmareg_bench"
#define BENCH_MAX_DEPTH 32
#define BENCH_MAX_LENGTH (1024 * 1024UL)
#define BENCH_MAX_SPANS 10000

enum bench_path_id {
	BENCH_PATH_POOL,
	BENCH_PATH_BY_HAND,
	BENCH_PATH_SPAN,
	BENCH_PATHS,
};

/* Some I/Os in flight together. Costs are of all of them, in clock ticks. */
struct bench_round {
	__u32 path;
	__u32 length;
	__u32 depth;
	__u8 remote_invalidation;
	__u8 transfer; /* whether the peer writes the data before it answers */
	__aligned_u64 calls; /* out: inside the path's own functions */
	__aligned_u64 whole; /* out: with the peer's work and the device's */
};

/* BENCH_MAX_DEPTH look-ups of one page each, among this many spans. */
struct bench_find {
	__u32 spans;
	__u32 hit;
	__aligned_u64 calls; /* out */
};

/* BENCH_MAX_DEPTH hits in a contiguous span, each of so many equal segments. */
struct bench_hit {
	__u32 length;
	__u32 segments;
	__aligned_u64 calls; /* out */
};

enum bench_address_way {
	BENCH_ADDRESS_BY_ATTR,
	BENCH_ADDRESS_BY_IP,
	BENCH_ADDRESS_REPLY,
	BENCH_ADDRESS_UNCACHED, /* ib_core resolves, creates and destroys */
	BENCH_ADDRESS_UNRESOLVED, /* it only creates and destroys */
};

/* Getting and putting the address from a GID to itself, BENCH_MAX_DEPTH times. */
struct bench_address {
	__u32 way;
	__u32 gid_index;
	__u32 others; /* idle addresses that are in the cache with it */
	__u32 reserved;
	__aligned_u64 calls; /* out */
};

#define BENCH_ROUND _IOWR('b', 1, struct bench_round)
#define BENCH_FIND _IOWR('b', 2, struct bench_find)
#define BENCH_ADDRESS _IOWR('b', 3, struct bench_address)
#define BENCH_HIT _IOWR('b', 4, struct bench_hit)

#endif
