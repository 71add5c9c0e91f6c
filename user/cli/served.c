// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries out peers' requests on the served file. Byte-range file locks
 * serialize writers, and the spare memory is an atomic counter.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "minmax.h"
#include "replacement.h"
#include "served.h"

/*
 * Half of the lockable memory is divided equally, so that no peer starves. The
 * rest is lent to the peers that ask first.
 */
static void divide_memory(struct served *served, unsigned int max_peers)
{
	size_t total = min(lockable_memory(), max_peers * RING_MAX_SIZE);

	served->share = useful_memory(LENGTH_UNKNOWN, total / 2 / max_peers);
	served->spare = total - min(total, max_peers * served->share);
}

/* Returns the bytes borrowed, which are in addition to the peer's share. */
static size_t borrow_memory(struct served *served, uint64_t length)
{
	size_t spare = served->spare, loan;

	do {
		loan = useful_memory(length, served->share + spare);
		loan -= min(loan, served->share);
	} while (!atomic_compare_exchange_weak(&served->spare, &spare,
					       spare - loan));
	return loan;
}

/*
 * Detects a file that has contents but reports size 0, as files in /proc do.
 * The size is read again in case the file has just grown.
 */
static bool hides_its_size(int fd, const struct stat *before)
{
	struct stat after;
	char byte;

	return S_ISREG(before->st_mode) && !before->st_size &&
	       pread(fd, &byte, 1, 0) > 0 && !fstat(fd, &after) &&
	       !after.st_size;
}

const char *served_open(struct served *served, const char *path, bool writable,
			unsigned int max_peers)
{
	int flags = writable ? O_RDWR : O_RDONLY;
	struct stat status;
	bool hidden;
	int fd, err;

	if (stat(path, &status))
		return strerror(errno);
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return "it is neither a regular file nor a block device";
	/* O_EXCL refuses a block device that is mounted. */
	if (writable && S_ISBLK(status.st_mode))
		flags |= O_EXCL;
	err = place_find(&served->place, path);
	fd = err ? -err : place_open(&served->place, flags);
	if (fd < 0)
		return strerror(-fd);
	hidden = hides_its_size(fd, &status);
	served->claim = served->place.device ? fd : -1;
	if (served->claim < 0)
		close(fd);
	if (hidden)
		return "its size is given as 0, yet it has bytes; serve a copy of it";

	served->writable = writable;
	if (writable && !served->place.device)
		replacement_sweep(&served->place);
	divide_memory(served, max_peers);
	return NULL;
}

/*
 * One request. It opens its own descriptor, so that it has its own locks and
 * sees its own writeback errors.
 */
struct job {
	struct served *served;
	struct channel *channel;
	struct transfer transfer;
	size_t loan;
	atomic_uint_least64_t overwritten;
};

static bool fail_file(struct job *job, enum fault fault, int err)
{
	if (err == ENOENT)
		return channel_fail(job->channel, FAULT_REMOVED, 0);
	if (err == EAGAIN)
		return channel_fail(job->channel, FAULT_BUSY, 0);
	return channel_fail_file(job->channel, fault, err);
}

static bool accept_request(struct job *job)
{
	struct transfer *transfer = &job->transfer;
	struct message accept = { .type = MESSAGE_ACCEPT,
				  .length = transfer->length };

	job->loan = borrow_memory(job->served, transfer->length);
	transfer->memory = job->served->share + job->loan;
	return channel_send(job->channel, &accept, NULL);
}

/* As fstat(), but st_size is also filled in for a block device. */
static bool measure(struct job *job, struct stat *status)
{
	int fd = job->transfer.fd;

	if (fstat(fd, status))
		return fail_file(job, FAULT_READ, errno);
	if (S_ISBLK(status->st_mode))
		status->st_size = lseek(fd, 0, SEEK_END);
	return status->st_size >= 0 || fail_file(job, FAULT_READ, errno);
}

static bool range_fits(struct job *job, uint64_t size)
{
	const struct transfer *transfer = &job->transfer;
	bool known = transfer->length != LENGTH_UNKNOWN;

	return transfer->offset + (known ? transfer->length : 0) <= size ||
	       channel_fail(job->channel, FAULT_RANGE, size);
}

static bool send_file(struct job *job, struct version *version)
{
	struct transfer *transfer = &job->transfer;
	struct stat status;
	enum fault fault;

	channel_pause(job->channel);
	transfer->fd = place_open(&job->served->place, O_RDONLY);
	channel_resume(job->channel);
	if (transfer->fd < 0)
		return fail_file(job, FAULT_READ, -transfer->fd);
	if (!measure(job, &status) || !range_fits(job, status.st_size))
		return false;
	if (transfer->length == LENGTH_UNKNOWN)
		transfer->length = status.st_size - transfer->offset;
	fault = version_begin(version, transfer->fd, &status, transfer->offset,
			      transfer->length);
	if (fault)
		return channel_fail(job->channel, fault, 0);

	transfer->version = version;
	posix_fadvise(transfer->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	return accept_request(job) && transfer_send(transfer);
}

/* Call it with the channel paused. */
static int lock_range(struct job *job, int flags, uint64_t offset,
		      uint64_t length)
{
	return place_lock(&job->served->place, flags, offset, length,
			  job->channel->timeout_ms, &job->channel->failed);
}

/* With @cut, the file is truncated to the upload's length. */
static bool store_in_place(struct job *job, bool cut)
{
	const struct place *place = &job->served->place;
	struct transfer *transfer = &job->transfer;
	struct stat status;
	bool received;
	int err;

	channel_pause(job->channel);
	transfer->fd = lock_range(job, O_WRONLY, transfer->offset,
				  cut ? LENGTH_UNKNOWN : transfer->length);
	channel_resume(job->channel);
	if (transfer->fd < 0)
		return fail_file(job, FAULT_WRITE, -transfer->fd);
	if (place->device &&
	    (!measure(job, &status) || !range_fits(job, status.st_size)))
		return false;

	received = accept_request(job) && transfer_receive(transfer);
	job->overwritten = transfer->touched;
	if (!received || !measure(job, &status))
		return false;
	if (transfer->done &&
	    (uint64_t)status.st_size < transfer->offset + transfer->done)
		return channel_fail_text(job->channel, FAULT_WRITE,
					 "the served file shrank during the copy");

	channel_pause(job->channel);
	if (cut &&
	    TEMP_FAILURE_RETRY(ftruncate(transfer->fd, (off_t)transfer->done)))
		err = errno;
	else
		err = sync_file(transfer->fd);
	/*
	 * If the file was unlinked or replaced meanwhile, the upload is lost.
	 */
	if (!err && !place_holds(place, transfer->fd))
		err = ENOENT;
	channel_resume(job->channel);
	return !err || fail_file(job, FAULT_WRITE, err);
}

/*
 * Takes a read lock, to wait for in-place writers whose bytes the rename would
 * lose. A write lock would make running downloads of the old version fail.
 */
static int rename_over(struct job *job, struct replacement *new)
{
	int err, old = lock_range(job, O_RDONLY, 0, LENGTH_UNKNOWN);
	struct stat status;

	if (old < 0)
		return -old;
	if (job->channel->failed)
		err = ECANCELED;
	else if (fstat(old, &status))
		err = errno;
	else /* A rename would leave other hard links with the old contents. */
		err = status.st_nlink > 1 ? EXDEV : replacement_rename(new);
	close(old);
	return err;
}

static int commit(struct job *job, struct replacement *new)
{
	/*
	 * Sync before locking, so that other copies do not wait for the sync.
	 */
	int old, err = sync_file(new->fd) ?: rename_over(job, new);

	if (err != EXDEV)
		return err;
	old = lock_range(job, O_WRONLY, 0, LENGTH_UNKNOWN);
	if (old < 0)
		return -old;
	err = replacement_overwrite(new, old, &job->overwritten);
	close(old);
	return err;
}

static int open_replacement(const struct place *place, struct replacement *new)
{
	struct stat status;
	int err = -place_stat(place, &status);

	/* The commit would refuse too, but only after the whole upload. */
	if (!err && faccessat(place->directory, place->name, W_OK, AT_EACCESS))
		err = errno;
	return err ?: replacement_open(new, place);
}

static bool replace(struct job *job)
{
	static const struct message staged = { .type = MESSAGE_ALIVE };
	struct channel *channel = job->channel;
	struct replacement new = {};
	bool ok;
	int err;

	channel_pause(channel);
	err = open_replacement(&job->served->place, &new);
	channel_resume(channel);
	if (err)
		return err == EACCES ? store_in_place(job, true) :
				       fail_file(job, FAULT_WRITE, err);

	job->transfer.fd = new.fd;
	ok = accept_request(job) && channel_send(channel, &staged, NULL) &&
	     transfer_receive(&job->transfer);
	channel_pause(channel);
	if (ok)
		err = commit(job, &new);
	replacement_discard(&new);
	channel_resume(channel);
	return err ? fail_file(job, FAULT_WRITE, err) : ok;
}

static bool store(struct job *job, enum message_type type)
{
	if (!job->served->writable)
		return channel_fail(job->channel, FAULT_READ_ONLY, 0);
	if (type == MESSAGE_REPLACE && !job->served->place.device)
		return replace(job);
	return store_in_place(job, false);
}

bool served_copy(struct served *served, struct channel *channel,
		 const struct message *request, uint64_t *done)
{
	struct job job = {
		.served = served,
		.channel = channel,
		.transfer = { .channel = channel,
			      .fd = -1,
			      .positioned = true,
			      .offset = request->offset,
			      .length = request->length },
	};
	bool sending = request->type == MESSAGE_GET;
	struct version version;
	bool ok;

	ok = sending ? send_file(&job, &version) : store(&job, request->type);
	/*
	 * Unlock before confirming, or the client's next copy could meet our
	 * lock.
	 */
	if (job.transfer.fd >= 0 && !sending) {
		channel_pause(channel);
		close(job.transfer.fd);
		channel_resume(channel);
	}
	/* The upload is stored even if the client misses this confirmation. */
	if (ok && !sending)
		transfer_confirm(&job.transfer);

	if (channel->own_error.fault == FAULT_WRITE ||
	    channel->own_error.fault == FAULT_NO_SPACE)
		channel->own_error.value = job.overwritten;
	channel_close(channel);
	if (job.transfer.fd >= 0 && sending)
		close(job.transfer.fd);
	served->spare += job.loan;
	*done = ok ? job.transfer.done : job.overwritten;
	return ok;
}
