// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A bitmap that a process maps, to learn without a system call that a region's
 * key can no longer be relied on. A registration cache tests it at each hit.
 *
 * A bit is cleared before its region exists, and set after a domain's revocation
 * has passed. So a race can set the bit of a live key, but never leave the bit of
 * a dead one clear.
 */
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../compat/compat.h"
#include "dev.h"

/* No object has handle 0. */
#define RDMAREG_ENDED_REMOVAL 0

struct rdmareg_ended {
	struct rdmareg_charge charge;
	struct rdmareg_ended_map *map;
	unsigned long *bits; /* in the map; little-endian */
};

static struct rdmareg_ended *rdmareg_ended_of(struct rdmareg_file *file)
{
	/* Pairs with the cmpxchg() that sets it. */
	return smp_load_acquire(&file->ended);
}

void rdmareg_ended_clear(struct rdmareg_file *file, u32 id)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	if (ended)
		clear_bit_le(id, ended->bits);
}

void rdmareg_ended_mark(struct rdmareg_file *file, u32 id)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	if (ended)
		set_bit_le(id, ended->bits);
}

void rdmareg_ended_mark_all(struct rdmareg_file *file)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);
	unsigned int i;

	if (!ended)
		return;
	for (i = RDMAREG_ENDED_REMOVAL + 1; i < BITS_PER_LONG; i++)
		set_bit_le(i, ended->bits);
	for (i = 1;
	     i < (RDMAREG_ENDED_SIZE - sizeof(*ended->map)) / sizeof(long); i++)
		WRITE_ONCE(ended->bits[i], ULONG_MAX);
}

void rdmareg_ended_mark_removed(struct rdmareg_file *file, u32 id)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	if (!ended)
		return;
	set_bit_le(id, ended->bits);
	if (!test_and_set_bit_le(RDMAREG_ENDED_REMOVAL, ended->bits))
		wake_up_interruptible_poll(&file->poll, EPOLLPRI);
}

void rdmareg_ended_note_charge(struct rdmareg_file *file)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	if (!ended)
		return;
	atomic64_set((atomic64_t *)&ended->map->user_kmem,
		     rdmareg_account_bytes(file->account));
	atomic64_set((atomic64_t *)&ended->map->user_limit,
		     ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK) ?
			     U64_MAX :
			     rdmareg_account_limit());
}

__poll_t rdmareg_ended_poll(struct rdmareg_file *file)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	if (ended && test_bit_le(RDMAREG_ENDED_REMOVAL, ended->bits))
		return EPOLLPRI;
	return 0;
}

size_t rdmareg_ended_charged(struct rdmareg_file *file)
{
	struct rdmareg_ended *ended = rdmareg_ended_of(file);

	return ended ? ended->charge.bytes : 0;
}

static void rdmareg_ended_free(struct rdmareg_ended *ended)
{
	vfree(ended->map);
	rdmareg_uncharge(&ended->charge);
	kfree(ended);
}

static int rdmareg_ended_create(struct rdmareg_file *file)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN;
	const size_t size = PAGE_ALIGN(RDMAREG_ENDED_SIZE);
	struct rdmareg_ended *ended = kzalloc(sizeof(*ended), gfp);

	if (!ended)
		return -ENOMEM;
	if (!rdmareg_charge_memory(&ended->charge, file->account, size, NULL))
		ended->map = __vmalloc(size, gfp);
	if (ended->map)
		ended->bits = (unsigned long *)ended->map->bits;
	if (!ended->map || cmpxchg(&file->ended, NULL, ended))
		rdmareg_ended_free(ended);
	return rdmareg_ended_of(file) ? 0 : -ENOMEM;
}

int rdmareg_ended_mmap(struct rdmareg_file *file, struct vm_area_struct *vma)
{
	unsigned long size = vma->vm_end - vma->vm_start, at;
	int ret;

	if (vma->vm_mm != file->mm)
		return -EPERM;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EACCES;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    size > PAGE_ALIGN(RDMAREG_ENDED_SIZE))
		return -EINVAL;
	ret = rdmareg_ended_of(file) ? 0 : rdmareg_ended_create(file);

	/* With VM_IO, madvise() cannot undo VM_DONTCOPY. */
	rdmareg_vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_IO,
			     VM_MAYWRITE | VM_MAYEXEC);
	for (at = 0; !ret && at < size; at += PAGE_SIZE)
		ret = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page((void *)file->ended->map +
						     at));
	return ret;
}

void rdmareg_ended_destroy(struct rdmareg_file *file)
{
	if (file->ended)
		rdmareg_ended_free(file->ended);
}
