/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Mapping vmalloc memory read-only into one process, for both modules.
 * remap_vmalloc_range() needs vmalloc_user(), which charges no memory cgroup.
 *
 * The includer provides rdmareg_vm_flags_mod().
 */
#ifndef RDMAREG_COMMON_MMAP_READ_ONLY_H
#define RDMAREG_COMMON_MMAP_READ_ONLY_H

#include <linux/mm.h>

static inline int rdmareg_mmap_check(const struct vm_area_struct *vma,
				     size_t size)
{
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EACCES;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    vma->vm_end - vma->vm_start > size)
		return -EINVAL;
	return 0;
}

/* @vma must have passed rdmareg_mmap_check() with the size of @memory. */
static inline int rdmareg_mmap_insert(struct vm_area_struct *vma, void *memory)
{
	unsigned long offset, size = vma->vm_end - vma->vm_start;
	int ret = 0;

	/* With VM_IO, madvise() cannot undo VM_DONTCOPY. */
	rdmareg_vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_IO,
			     VM_MAYWRITE | VM_MAYEXEC);
	for (offset = 0; !ret && offset < size; offset += PAGE_SIZE)
		ret = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(memory + offset));
	return ret;
}

#endif
