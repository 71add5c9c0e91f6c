/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoints of rdmareg_watch.ko, which appear beside those of rdmareg.ko. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdmareg

#if !defined(_TRACE_RDMAREG_WATCH_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDMAREG_WATCH_H

#include <linux/tracepoint.h>

/* clang-format off */
DECLARE_EVENT_CLASS(rdmareg_watch_class,
	TP_PROTO(u32 slot, unsigned long addr, unsigned long length),
	TP_ARGS(slot, addr, length),
	TP_STRUCT__entry(
		__field(u32, slot)
		__field(u64, addr)
		__field(u64, length)
	),
	TP_fast_assign(
		__entry->slot = slot;
		__entry->addr = addr;
		__entry->length = length;
	),
	TP_printk("slot=%u addr=0x%llx length=%llu", __entry->slot,
		  __entry->addr, __entry->length)
);

DEFINE_EVENT(rdmareg_watch_class, rdmareg_watch_start,
	TP_PROTO(u32 slot, unsigned long addr, unsigned long length),
	TP_ARGS(slot, addr, length)
);

DEFINE_EVENT(rdmareg_watch_class, rdmareg_watch_fire,
	TP_PROTO(u32 slot, unsigned long addr, unsigned long length),
	TP_ARGS(slot, addr, length)
);

DEFINE_EVENT(rdmareg_watch_class, rdmareg_watch_stop,
	TP_PROTO(u32 slot, unsigned long addr, unsigned long length),
	TP_ARGS(slot, addr, length)
);

TRACE_EVENT(rdmareg_watch_check,
	TP_PROTO(u32 slot, unsigned long addr, unsigned long length, bool kept),
	TP_ARGS(slot, addr, length, kept),
	TP_STRUCT__entry(
		__field(u32, slot)
		__field(bool, kept)
		__field(u64, addr)
		__field(u64, length)
	),
	TP_fast_assign(
		__entry->slot = slot;
		__entry->kept = kept;
		__entry->addr = addr;
		__entry->length = length;
	),
	TP_printk("slot=%u addr=0x%llx length=%llu kept=%d", __entry->slot,
		  __entry->addr, __entry->length, __entry->kept)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE rdmareg_watch
#include <trace/define_trace.h>
