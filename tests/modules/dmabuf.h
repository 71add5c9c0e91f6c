/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A dma-buf exporter for tests. Like a GPU's, it must be pinned, and its DMA
 * mappings name no pages. It logs each call that an importer causes.
 *
 * Kernel cases link dmabuf.o. Programs reach it through rdmareg_exporter.ko.
 */
#ifndef DMABUF_H
#define DMABUF_H

#include <linux/ioctl.h>
#include <linux/types.h>

enum dmabuf_flags {
	DMABUF_READ_ONLY = 1 << 0,
	DMABUF_NO_VMAP = 1 << 1,
	/* Its vmap says that the memory is a device's. */
	DMABUF_IO_MEMORY = 1 << 2,
	/* These calls fail with -EIO, the first time only. */
	DMABUF_ATTACH_FAILS = 1 << 3,
	DMABUF_PIN_FAILS = 1 << 4,
	DMABUF_MAP_FAILS = 1 << 5,
};

/* The buffer has @runs runs of 1 << @order contiguous pages, filled with a pattern. */
struct dmabuf_attr {
	__u32 runs;
	__u32 order;
	__u32 flags;
};

/*
 * The log is about the newest buffer. It has a word and a space for each call that
 * succeeded: attach, pin, map, vmap, their opposites, and release.
 */
#define DMABUF_LOG_SIZE 512

#define EXPORTER_PATH "/dev/rdmareg-exporter"
/* Returns the descriptor of a new dma-buf. */
#define EXPORTER_IOC_EXPORT _IOW('x', 0xe0, struct dmabuf_attr)
#define EXPORTER_IOC_LOG _IOR('x', 0xe1, char[DMABUF_LOG_SIZE])
/* Takes an rkey. The log gets the word "dead" once the driver has ended that key. */
#define EXPORTER_IOC_WATCH_KEY _IO('x', 0xe2)
/* Takes a dma-buf's descriptor, and tells the importers that the buffer is moving. */
#define EXPORTER_IOC_TAKE_BACK _IO('x', 0xe3)

#ifdef __KERNEL__

#include <linux/dma-buf.h>

struct dma_buf *dmabuf_new(const struct dmabuf_attr *attr);
/* The buffer's bytes, for as long as it exists. */
u8 *dmabuf_bytes(struct dma_buf *dmabuf);

void dmabuf_log_add(const char *word);
void dmabuf_log_read(char text[DMABUF_LOG_SIZE]);

#endif /* __KERNEL__ */
#endif
