// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The free entries of the array, under cache->lock. Freed entries are reused
 * before unused ones, so that the array's pages are touched only when needed.
 */
#include "entry.h"

uint32_t entry_index_alloc(struct entry_array *array)
{
	uint32_t index = array->first_free;

	if (index)
		array->first_free = array->slots[index].entry.next;
	else if (array->first_unused < array->size)
		index = array->first_unused++;
	return index;
}

void entry_index_free(struct entry_array *array, uint32_t index)
{
	array->slots[index].entry.next = array->first_free;
	array->first_free = index;
}
