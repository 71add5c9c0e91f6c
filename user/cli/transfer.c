// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sender and receiver of a copy's data. They run in the channel's owner. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "minmax.h"
#include "transfer.h"

size_t min_memory(void)
{
	return max(sysconf(_SC_PAGESIZE), RING_MIN_SIZE);
}

size_t lockable_memory(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		return 0;
	return min(limit.rlim_cur, SIZE_MAX);
}

size_t useful_memory(uint64_t length, size_t available)
{
	size_t page = min_memory();
	size_t wanted = roundup(min(length, RING_MAX_SIZE), page);

	return max(min(wanted, available / page * page), page);
}

static bool pin(struct transfer *transfer, unsigned int access)
{
	size_t size = useful_memory(transfer->length, transfer->memory);
	struct rdmareg_device_info device;

	if (!rdmareg_domain_query_device(transfer->channel->domain, &device,
					 sizeof(device)))
		size = useful_memory(size, min(size, device.max_user_length));
	return channel_pin(transfer->channel, size, access);
}

static ssize_t file_call(const struct transfer *transfer, bool writing,
			 char *bytes, size_t size, uint64_t position)
{
	off_t offset = (off_t)(transfer->offset + position);

	if (!transfer->positioned)
		return writing ? write(transfer->fd, bytes, size) :
				 read(transfer->fd, bytes, size);
	return writing ? pwrite(transfer->fd, bytes, size, offset) :
			 pread(transfer->fd, bytes, size, offset);
}

/*
 * Reads or writes the next @size bytes of the file. Returns how many, which is
 * fewer only at the end of the source, or -1 with the channel failed.
 */
static ssize_t file_io(struct transfer *transfer, bool writing, char *bytes,
		       size_t size)
{
	struct pollfd ready = { transfer->fd, writing ? POLLOUT : POLLIN, 0 };
	struct channel *channel = transfer->channel;
	size_t moved = 0;
	int err = 0;

	if (writing)
		transfer->touched = transfer->done + size;
	channel_pause(channel);
	while (moved < size && !err && !channel->failed) {
		ssize_t ret = file_call(transfer, writing, bytes + moved,
					size - moved, transfer->done + moved);

		if (ret > 0)
			moved += ret;
		else if (!ret && !writing)
			break;
		else if (!ret)
			err = ENOSPC;
		else if (errno == EAGAIN)
			poll(&ready, 1, -1);
		else if (errno != EINTR)
			err = errno;
	}
	if (writing)
		transfer->touched = transfer->done + moved;
	channel_resume(channel);

	if (err)
		channel_fail_file(channel, writing ? FAULT_WRITE : FAULT_READ,
				  err);
	return channel->failed ? -1 : (ssize_t)moved;
}

static void advance(struct transfer *transfer, size_t size)
{
	transfer->done += size;
	if (!transfer->progress)
		return;
	/*
	 * Writing to a terminal can block, so keep the channel alive meanwhile.
	 */
	channel_pause(transfer->channel);
	transfer->progress(transfer);
	channel_resume(transfer->channel);
}

struct sender {
	struct transfer *transfer;
	struct rdmareg_token ring;
	size_t chunk; /* the smaller of the two ends' ring slot sizes */
	uint64_t sent; /* counts chunks, as does freed */
	uint64_t freed;
	uint64_t last_op[RING_SLOTS]; /* for channel_wait_completed() */
	bool at_end;
};

static bool wait_for_slots(struct sender *sender, unsigned int count)
{
	struct message message;

	while (sender->sent - sender->freed > RING_SLOTS - count) {
		if (!channel_expect(sender->transfer->channel, MESSAGE_FREE,
				    &message))
			return false;
		sender->freed++;
	}
	return true;
}

static bool fail_short(struct transfer *transfer, uint64_t found)
{
	if (transfer->version)
		return channel_fail(transfer->channel, FAULT_SHRANK, 0);
	return channel_fail_text(transfer->channel, FAULT_READ,
				 "the source ended after %" PRIu64
				 " of %" PRIu64 " bytes",
				 found, transfer->length);
}

static bool send_chunk(struct sender *sender)
{
	struct transfer *transfer = sender->transfer;
	struct channel *channel = transfer->channel;
	unsigned int slot = sender->sent % RING_SLOTS;
	size_t wanted = min(sender->chunk, transfer->length - transfer->done);
	char *bytes = rdmareg_region_addr(channel->buffer);
	struct message data = { .type = MESSAGE_DATA,
				.offset = transfer->done };
	struct rdmareg_op write = {
		.opcode = RDMAREG_OP_WRITE,
		.region = channel->buffer,
		.offset = slot * sender->chunk,
		.remote_addr = sender->ring.iova +
			       slot * (sender->ring.length / RING_SLOTS),
		.rkey = sender->ring.rkey,
	};
	ssize_t size;

	if (!wait_for_slots(sender, 1) ||
	    !channel_wait_completed(channel, sender->last_op[slot]))
		return false;
	size = file_io(transfer, false, bytes + write.offset, wanted);
	if (size < 0)
		return false;
	sender->at_end = (size_t)size < wanted;
	if (sender->at_end && transfer->length != LENGTH_UNKNOWN)
		return fail_short(transfer, transfer->done + size);
	if (!size)
		return true;

	if (transfer->version)
		version_add(transfer->version, bytes + write.offset, size);
	transfer->touched = transfer->done + size;
	write.length = size;
	data.length = size;
	if (!channel_send(channel, &data, &write))
		return false;
	sender->last_op[slot] = channel->submitted;
	sender->sent++;
	advance(transfer, size);
	return true;
}

static bool send_chunks(struct sender *sender)
{
	struct transfer *transfer = sender->transfer;
	struct channel *channel = transfer->channel;
	struct message message;

	if (!pin(transfer, 0) ||
	    !channel_expect(channel, MESSAGE_RING, &message))
		return false;
	sender->ring = message.token;
	sender->chunk = min(rdmareg_region_length(channel->buffer),
			    sender->ring.length) /
			RING_SLOTS;
	while (transfer->done < transfer->length && !sender->at_end)
		if (!send_chunk(sender))
			return false;
	return true;
}

static bool source_is_unchanged(struct transfer *transfer)
{
	struct channel *channel = transfer->channel;
	enum fault fault;

	if (!transfer->version)
		return true;
	channel_pause(channel);
	fault = version_check(transfer->version, &channel->failed);
	channel_resume(channel);
	return !fault || channel_fail(channel, fault, 0);
}

bool transfer_send(struct transfer *transfer)
{
	struct channel *channel = transfer->channel;
	struct sender sender = { .transfer = transfer };
	struct message message = { .type = MESSAGE_END };

	if (transfer->length &&
	    (!send_chunks(&sender) || !source_is_unchanged(transfer)))
		return false;
	message.length = transfer->done;
	if (!channel_send(channel, &message, NULL) ||
	    !wait_for_slots(&sender, RING_SLOTS) ||
	    !channel_expect(channel, MESSAGE_DONE, &message))
		return false;
	if (message.length != transfer->done)
		return channel_fail(channel, FAULT_MALFORMED, 0);
	channel_await_close(channel);
	return true;
}

static bool lend_ring(struct transfer *transfer)
{
	struct message message = { .type = MESSAGE_RING };

	if (!pin(transfer,
		 RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE))
		return false;
	if (rdmareg_region_token(transfer->channel->buffer, &message.token))
		return channel_fail_text(transfer->channel, FAULT_RESOURCES,
					 "%s", rdmareg_last_error());
	return channel_send(transfer->channel, &message, NULL);
}

static bool store_chunk(struct transfer *transfer, unsigned int slot,
			const struct message *data)
{
	static const struct message freed = { .type = MESSAGE_FREE };
	struct channel *channel = transfer->channel;
	uint64_t limit = min(transfer->length, POSITION_MAX - transfer->offset);
	size_t slot_size;
	char *ring;

	/* DATA is never empty, so this test also fails if there is no ring. */
	if (data->offset != transfer->done ||
	    data->length > limit - transfer->done)
		return channel_fail(channel, FAULT_MALFORMED, 0);
	ring = rdmareg_region_addr(channel->buffer);
	slot_size = rdmareg_region_length(channel->buffer) / RING_SLOTS;
	if (data->length > slot_size)
		return channel_fail(channel, FAULT_MALFORMED, 0);

	if (file_io(transfer, true, ring + slot * slot_size, data->length) <
		    0 ||
	    !channel_send(channel, &freed, NULL))
		return false;
	advance(transfer, data->length);
	return true;
}

bool transfer_receive(struct transfer *transfer)
{
	struct channel *channel = transfer->channel;
	struct message message;

	if (transfer->length && !lend_ring(transfer))
		return false;
	for (unsigned int slot = 0;; slot = (slot + 1) % RING_SLOTS) {
		if (!channel_receive(channel, &message))
			return false;
		if (message.type != MESSAGE_DATA)
			break;
		if (!store_chunk(transfer, slot, &message))
			return false;
	}
	if (message.type != MESSAGE_END || message.length != transfer->done ||
	    (transfer->length != LENGTH_UNKNOWN &&
	     transfer->length != transfer->done))
		return channel_fail(channel, FAULT_MALFORMED, 0);
	return true;
}

bool transfer_confirm(struct transfer *transfer)
{
	struct message done = { .type = MESSAGE_DONE,
				.length = transfer->done };

	return channel_send(transfer->channel, &done, NULL);
}
