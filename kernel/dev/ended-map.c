// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The "ended map" is a bitmap, with one bit for each handle, that a process maps
 * read-only. A set bit means that the region's keys may have been revoked. A
 * registration cache tests the bit at each hit, with no system call.
 *
 * There is no lock. A handle's bit is cleared before its region is created, and all
 * bits are set after a domain's revocation has finished. So a race can set the bit of
 * a valid key, but cannot leave the bit of a revoked key clear.
 */
#include <linux/vmalloc.h>

#include "../compat/compat.h"
#include "ended-map.h"
#include "../../common/mmap-read-only.h"

#define RDMAREG_ENDED_BYTES PAGE_ALIGN(RDMAREG_ENDED_SIZE)
/* No object has handle 0, so its bit reports a device removal. */
#define RDMAREG_ENDED_REMOVAL 0

static struct rdmareg_ended_map *rdmareg_ended_load(struct rdmareg_ended *ended)
{
	/* Pairs with the cmpxchg() in rdmareg_ended_alloc(). */
	return smp_load_acquire(&ended->map);
}

void rdmareg_ended_clear(struct rdmareg_ended *ended, u32 id)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);

	if (map)
		clear_bit_le(id, map->bits);
}

void rdmareg_ended_mark(struct rdmareg_ended *ended, u32 id)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);

	if (map)
		set_bit_le(id, map->bits);
}

void rdmareg_ended_mark_all(struct rdmareg_ended *ended)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);
	unsigned long *words;
	unsigned int i;

	if (!map)
		return;
	/* The first word is set bit by bit, to leave the removal bit as it is. */
	for (i = RDMAREG_ENDED_REMOVAL + 1; i < BITS_PER_LONG; i++)
		set_bit_le(i, map->bits);
	words = (unsigned long *)map->bits;
	for (i = 1; i < (RDMAREG_ENDED_SIZE - sizeof(*map)) / sizeof(long); i++)
		WRITE_ONCE(words[i], ULONG_MAX);
}

bool rdmareg_ended_mark_removal(struct rdmareg_ended *ended)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);

	return map && !test_and_set_bit_le(RDMAREG_ENDED_REMOVAL, map->bits);
}

bool rdmareg_ended_has_removal(struct rdmareg_ended *ended)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);

	return map && test_bit_le(RDMAREG_ENDED_REMOVAL, map->bits);
}

void rdmareg_ended_update_charge(struct rdmareg_ended *ended)
{
	struct rdmareg_ended_map *map = rdmareg_ended_load(ended);

	if (!map)
		return;
	atomic64_set((atomic64_t *)&map->user_kmem,
		     rdmareg_account_bytes(ended->account));
	atomic64_set((atomic64_t *)&map->user_limit,
		     ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK) ?
			     U64_MAX :
			     rdmareg_account_limit(ended->account));
}

size_t rdmareg_ended_charged(struct rdmareg_ended *ended)
{
	return rdmareg_ended_load(ended) ? RDMAREG_ENDED_BYTES : 0;
}

static void rdmareg_ended_alloc(struct rdmareg_ended *ended)
{
	struct rdmareg_ended_map *map;

	if (rdmareg_account_charge(ended->account, RDMAREG_ENDED_BYTES, NULL))
		return;
	map = __vmalloc(RDMAREG_ENDED_BYTES,
			RDMAREG_GFP_MAPPED | __GFP_ZERO | __GFP_NOWARN);
	if (!map || cmpxchg(&ended->map, NULL, map)) {
		vfree(map);
		rdmareg_account_uncharge(ended->account, RDMAREG_ENDED_BYTES);
	}
}

int rdmareg_ended_mmap(struct rdmareg_ended *ended, struct vm_area_struct *vma)
{
	int ret = rdmareg_mmap_check(vma, RDMAREG_ENDED_BYTES);
	struct rdmareg_ended_map *map;

	if (ret)
		return ret;
	if (!rdmareg_ended_load(ended))
		rdmareg_ended_alloc(ended);
	map = rdmareg_ended_load(ended);
	return map ? rdmareg_mmap_insert(vma, map) : -ENOMEM;
}

void rdmareg_ended_destroy(struct rdmareg_ended *ended)
{
	vfree(ended->map);
	rdmareg_account_uncharge(ended->account, rdmareg_ended_charged(ended));
}
