// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends and receives the messages of one copy. channel.h explains the locking.
 */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "channel.h"
#include "clock.h"

/* An RDMA write and a DATA for each ring slot, plus the other messages. */
#define DEPTH (2 * RING_SLOTS + 8)
/*
 * Larger than any message, so that a later protocol version gets a proper error
 * instead of a failed receive.
 */
#define MESSAGE_ROOM 256
#define ALIVE_INTERVAL_NS (250 * NSEC_PER_MSEC)
/* SIGURG is ignored by default, so catching it changes nothing else. */
#define WAKE_SIGNAL SIGURG

struct rdmareg_endpoint_attr channel_endpoint_attr(void)
{
	return (struct rdmareg_endpoint_attr){
		.size = sizeof(struct rdmareg_endpoint_attr),
		.queue = { .depth = DEPTH,
			   .receive_depth = DEPTH,
			   .max_message = MESSAGE_ROOM },
	};
}

bool channel_fail_text(struct channel *channel, enum fault fault,
		       const char *format, ...)
{
	va_list args;

	if (channel->failed)
		return false;
	va_start(args, format);
	vsnprintf(channel->why, sizeof(channel->why), format, args);
	va_end(args);
	channel->own_error.fault = fault;
	channel->failed = true;
	return false;
}

bool channel_fail(struct channel *channel, enum fault fault, uint64_t value)
{
	char text[128];

	if (!channel->failed)
		channel->own_error.value = value;
	fault_describe(fault, value, text, sizeof(text));
	return channel_fail_text(channel, fault, "%s", text);
}

bool channel_fail_file(struct channel *channel, enum fault fault, int errnum)
{
	char text[128], buf[128];

	fault_describe(fault, 0, text, sizeof(text));
	if (fault == FAULT_WRITE && (errnum == ENOSPC || errnum == EDQUOT))
		fault = FAULT_NO_SPACE;
	return channel_fail_text(channel, fault, "%s: %s", text,
				 strerror_r(errnum, buf, sizeof(buf)));
}

static bool fail_library(struct channel *channel)
{
	return channel_fail_text(channel, FAULT_RESOURCES, "%s",
				 rdmareg_last_error());
}

static bool fail_silent(struct channel *channel)
{
	return channel_fail_text(channel, FAULT_TIMEOUT,
				 "the peer was silent for %g s",
				 channel->timeout_ms / 1000.0);
}

/*
 * Receives one message, and puts it in the inbox unless it is ALIVE or ERROR.
 * Returns 0 or the library's error.
 */
static int receive_one(struct channel *channel, int timeout_ms)
{
	uint8_t bytes[MESSAGE_ROOM];
	struct message message;
	enum fault fault;
	int size;

	do {
		size = rdmareg_conn_receive(channel->conn, bytes, sizeof(bytes),
					    timeout_ms);
	} while (size == -EINTR);
	if (size < 0)
		return size;

	fault = message_decode(&message, bytes, size);
	if (fault) {
		channel_fail(channel, fault, 0);
	} else if (message.type == MESSAGE_ERROR) {
		char text[128];

		channel->peer_error = message;
		fault_describe(message.fault, message.value, text,
			       sizeof(text));
		channel_fail_text(channel, FAULT_NONE, "%s", text);
	} else if (message.type != MESSAGE_ALIVE) {
		if (channel->inbox_count < INBOX_SIZE)
			channel->inbox[channel->inbox_count++] = message;
		else
			channel_fail(channel, FAULT_MALFORMED, 0);
	} else if (channel->last_received == MESSAGE_ACCEPT) {
		channel->upload_staged = true;
	}
	channel->last_received = message.type;
	return 0;
}

/*
 * The conn has ended. Look for an ERROR from the peer first, because it
 * explains more than the device's status does.
 */
static bool fail_ended(struct channel *channel)
{
	struct rdmareg_endpoint_info info;
	const char *why = "the connection was closed before the copy was done";

	rdmareg_conn_shutdown(channel->conn);
	while (!channel->failed && !receive_one(channel, 0))
		;
	if (rdmareg_conn_query(channel->conn, &info, sizeof(info)))
		return fail_library(channel);
	if (info.ended == RDMAREG_CAUSE_UNREACHABLE)
		why = "the peer no longer answers";
	else if (info.ended == RDMAREG_CAUSE_REMOTE_ACCESS)
		why = "the peer refused the key that it gave";
	return channel_fail_text(channel, FAULT_NONE, "%s", why);
}

static bool fail_call(struct channel *channel, int err)
{
	if (err == -ETIMEDOUT)
		return fail_silent(channel);
	return err == -ENOTCONN ? fail_ended(channel) : fail_library(channel);
}

/* Reaps all completions, waiting for at least @min. Returns 0 or an error. */
static int reap(struct channel *channel, unsigned int min, int timeout_ms)
{
	struct rdmareg_completion done[DEPTH];
	int count;

	count = rdmareg_conn_reap(channel->conn, done, min, DEPTH, timeout_ms);
	if (count < 0)
		return count == -EINTR ? 0 : count;
	channel->reaped += count;
	for (int i = 0; i < count; i++)
		if (done[i].error)
			return -ENOTCONN;
	return 0;
}

static int wait_completed(struct channel *channel, uint64_t count)
{
	int err = 0;

	while (!err && channel->reaped < count)
		err = reap(channel, 1, channel->timeout_ms);
	return err;
}

bool channel_wait_completed(struct channel *channel, uint64_t count)
{
	int err = wait_completed(channel, count);

	return err ? fail_call(channel, err) : !channel->failed;
}

static int submit(struct channel *channel, const struct message *message,
		  const struct rdmareg_op *first)
{
	uint8_t bytes[MESSAGE_MAX_SIZE];
	struct rdmareg_op ops[2];
	unsigned int count = 0;
	int err = 0;

	if (first)
		ops[count++] = *first;
	ops[count++] = (struct rdmareg_op){
		.opcode = RDMAREG_OP_SEND,
		.data = bytes,
		.length = message_encode(message, bytes),
	};
	if (channel->submitted + count > DEPTH)
		err = wait_completed(channel,
				     channel->submitted + count - DEPTH);
	if (!err)
		err = rdmareg_conn_submit(channel->conn, ops, count);
	if (!err)
		channel->submitted += count;
	return err;
}

bool channel_send(struct channel *channel, const struct message *message,
		  const struct rdmareg_op *first)
{
	int err;

	if (channel->failed)
		return false;
	err = submit(channel, message, first);
	return !err || fail_call(channel, err);
}

bool channel_receive(struct channel *channel, struct message *message)
{
	while (!channel->failed && !channel->inbox_count) {
		int err = receive_one(channel, channel->timeout_ms);

		if (err)
			return fail_call(channel, err);
	}
	if (channel->failed)
		return false;
	*message = channel->inbox[0];
	memmove(channel->inbox, channel->inbox + 1,
		--channel->inbox_count * sizeof(*channel->inbox));
	return true;
}

bool channel_expect(struct channel *channel, enum message_type type,
		    struct message *message)
{
	return channel_receive(channel, message) &&
	       (message->type == type ||
		channel_fail(channel, FAULT_MALFORMED, 0));
}

void channel_await_close(struct channel *channel)
{
	uint8_t ignored[MESSAGE_ROOM];

	/* The copy is done, and nothing that the peer says can undo that. */
	rdmareg_conn_receive(channel->conn, ignored, sizeof(ignored),
			     MIN_TIMEOUT_MS);
}

static void keep_alive(struct channel *channel)
{
	static const struct message alive = { .type = MESSAGE_ALIVE };
	int err = 0;

	/*
	 * Bounded, so that a flooding peer cannot make us keep channel->lock.
	 */
	for (int i = 0; i < DEPTH && !err && !channel->failed; i++)
		err = receive_one(channel, 0);
	if (!err || err == -ETIMEDOUT)
		err = reap(channel, 0, 0);
	if (err)
		fail_call(channel, err);
	else if (channel->reaped == channel->submitted)
		channel_send(channel, &alive, NULL);
}

static bool sleep_unless_stopped(struct channel *channel)
{
	struct timespec until = as_timespec(now_ns() + ALIVE_INTERVAL_NS);

	return sem_clockwait(&channel->stop, CLOCK_MONOTONIC, &until) != 0;
}

static void *keepalive_main(void *context)
{
	struct channel *channel = context;

	while (sleep_unless_stopped(channel)) {
		if (pthread_mutex_trylock(&channel->lock))
			continue;
		if (!channel->failed)
			keep_alive(channel);
		/*
		 * Signal on every round: the previous signal may have arrived
		 * just before the owner entered its system call.
		 */
		if (channel->failed)
			pthread_kill(channel->owner, WAKE_SIGNAL);
		pthread_mutex_unlock(&channel->lock);
	}
	return NULL;
}

static void wake(int signal)
{
	(void)signal;
}

void channel_pause(struct channel *channel)
{
	pthread_mutex_unlock(&channel->lock);
}

void channel_resume(struct channel *channel)
{
	pthread_mutex_lock(&channel->lock);
}

bool channel_open(struct channel *channel, struct rdmareg_domain *domain,
		  struct rdmareg_conn *conn, int timeout_ms)
{
	const struct sigaction action = { .sa_handler = wake };
	sigset_t all, mask;
	char buf[128];
	int err;

	*channel = (struct channel){
		.domain = domain,
		.conn = conn,
		.timeout_ms = timeout_ms,
		.owner = pthread_self(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.own_error.type = MESSAGE_ERROR,
	};
	sem_init(&channel->stop, 0, 0);
	channel_resume(channel);

	sigaction(WAKE_SIGNAL, &action, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	err = pthread_create(&channel->keepalive_thread, NULL, keepalive_main,
			     channel);
	sigdelset(&mask, WAKE_SIGNAL);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);

	channel->has_keepalive_thread = !err;
	return !err || channel_fail_text(channel, FAULT_RESOURCES,
					 "cannot start a thread: %s",
					 strerror_r(err, buf, sizeof(buf)));
}

bool channel_pin(struct channel *channel, size_t size, unsigned int access)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = bytes,
		.length = size,
		.access = access,
		.conn = channel->conn,
	};

	if (bytes == MAP_FAILED)
		return channel_fail_text(channel, FAULT_RESOURCES,
					 "out of memory");
	channel->buffer = rdmareg_region_create_attr(channel->domain, &attr);
	if (channel->buffer)
		return true;
	munmap(bytes, size);
	return fail_library(channel);
}

void channel_close(struct channel *channel)
{
	if (channel->has_keepalive_thread) {
		sem_post(&channel->stop);
		pthread_join(channel->keepalive_thread, NULL);
	}

	/* Wait for the last send, or the disconnect could overtake it. */
	if (channel->own_error.fault) {
		if (channel->own_error.fault == FAULT_TIMEOUT)
			channel->timeout_ms = MIN_TIMEOUT_MS;
		if (!submit(channel, &channel->own_error, NULL))
			wait_completed(channel, channel->submitted);
	} else if (!channel->failed) {
		wait_completed(channel, channel->submitted);
	}
	rdmareg_conn_shutdown(channel->conn);

	if (channel->buffer) {
		/* Operations that were not reaped still hold the region. */
		rdmareg_region_revoke(channel->buffer);
		munmap(rdmareg_region_addr(channel->buffer),
		       rdmareg_region_length(channel->buffer));
		rdmareg_region_put(channel->buffer);
	}
	channel_pause(channel);
	pthread_mutex_destroy(&channel->lock);
	sem_destroy(&channel->stop);
}
