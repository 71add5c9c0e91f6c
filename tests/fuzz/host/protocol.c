// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The protocol of serve and cp: the decoder alone, then each command against a
 * scripted peer. A model of the copy says how it must end, which ERROR the peer
 * gets, and what the file holds afterwards.
 */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "lib/wire.h"

/* For serve_peer(), which is all that a peer of the server talks to. */
#include "../../../user/cli/serve.c" /* NOLINT(bugprone-suspicious-include) */

/* As RLIMIT_FSIZE, so that the verdict does not depend on the filesystem. */
#define FILE_LIMIT ((uint64_t)1 << 30)
#define STORED_MAX (SCRIPT_LINES * WIRE_REGION_MAX / RING_SLOTS)

static uint8_t content[WIRE_FILE_MAX];
static size_t content_size;
static char directory[32] = "/dev/shm/rdmareg-fuzz-XXXXXX";
static char path[sizeof(directory) + 8];

static struct model {
	size_t line;
	enum fault fault; /* that the peer must be told */
	uint8_t stored[STORED_MAX];
	uint64_t done;
} model;

static bool decode(void)
{
	struct message got, wanted;
	uint8_t again[MESSAGE_MAX_SIZE];
	static struct line line;
	enum fault fault;
	void *copy;

	line = line_invent();
	while (fuzz_one_in(2))
		line_mutate(&line);
	fuzz_input(line.bytes, line.size);
	copy = fuzz_copy(line.bytes, line.size);
	fault = message_decode(&got, copy, line.size);
	free(copy);

	fuzz_check(fault == model_decode(&line, &wanted),
		   "the verdict %d is wrong", fault);
	if (fault)
		return false;
	fuzz_check(got.type == wanted.type && got.offset == wanted.offset &&
			   got.length == wanted.length &&
			   got.fault == wanted.fault &&
			   got.value == wanted.value &&
			   !memcmp(&got.token, &wanted.token,
				   sizeof(got.token)),
		   "a field is wrong");
	fuzz_check(message_encode(&got, again) == line.size &&
			   !memcmp(again, line.bytes, line.size),
		   "it encodes to other bytes");
	return true;
}

/* Good scripts */

static size_t region_for(uint64_t length)
{
	return MAX(MIN(roundup(MIN(length, WIRE_REGION_MAX), min_memory()),
		       WIRE_REGION_MAX),
		   min_memory());
}

static void say(enum message_type type, uint64_t offset, uint64_t length)
{
	script_add(&wire.script, (struct message){ .type = type,
						   .offset = offset,
						   .length = length });
}

static void play_sender(uint64_t length)
{
	size_t slot = MIN(region_for(length), WIRE_REGION_MAX) / RING_SLOTS;

	for (uint64_t done = 0, size; done < length; done += size) {
		size = fuzz_one_in(2) ? slot : slot - fuzz_below(slot / 2);
		size = MIN(size, length - done);
		say(MESSAGE_DATA, done, size);
	}
	say(MESSAGE_END, 0, length);
}

static void play_receiver(uint64_t length)
{
	static const uint64_t sizes[] = { 4096, 5003, 8192, 1 << 21 };
	struct message ring = {
		.type = MESSAGE_RING,
		.token = { 0x10000, fuzz_pick(sizes), 0x1234, 2, 0 },
	};
	size_t chunk = MIN(region_for(length), ring.token.length) / RING_SLOTS;

	if (length)
		script_add(&wire.script, ring);
	for (uint64_t done = 0; done < length; done += chunk)
		say(MESSAGE_FREE, 0, 0);
	say(MESSAGE_DONE, 0, length);
	/* The copy is over, whatever follows. */
	if (fuzz_one_in(8))
		say(MESSAGE_PUT, UINT64_MAX, 2);
}

/* The model. Each function returns whether the copy goes on. */

static bool refuse(enum fault fault)
{
	model.fault = fault;
	return false;
}

static bool hear(struct message *message)
{
	do {
		enum fault fault;

		if (model.line == wire.script.count)
			return refuse(wire.script.hangs_up ? FAULT_NONE :
							     FAULT_TIMEOUT);
		fault = model_decode(&wire.script.lines[model.line++], message);
		if (fault || message->type == MESSAGE_ERROR)
			return refuse(fault);
	} while (message->type == MESSAGE_ALIVE);
	return true;
}

static bool expect(enum message_type type, struct message *message)
{
	return hear(message) &&
	       (message->type == type || refuse(FAULT_MALFORMED));
}

static bool model_send(uint64_t length)
{
	struct message message;
	size_t chunk = 1;

	if (length) {
		if (!expect(MESSAGE_RING, &message))
			return false;
		chunk = MIN(region_for(length), message.token.length) / 4;
	}
	for (uint64_t done = 0; done < length; done += chunk)
		if (!expect(MESSAGE_FREE, &message))
			return false;
	model.done = length;
	return expect(MESSAGE_DONE, &message) &&
	       (message.length == length || refuse(FAULT_MALFORMED));
}

static bool model_receive(uint64_t offset, uint64_t length)
{
	size_t slot = region_for(length) / 4;
	struct message message;

	for (unsigned int n = 0;; n++) {
		if (!hear(&message))
			return false;
		if (message.type != MESSAGE_DATA)
			break;
		if (message.offset != model.done || message.length > slot ||
		    model.done + message.length > length ||
		    offset + model.done + message.length > INT64_MAX)
			return refuse(FAULT_MALFORMED);
		for (size_t i = 0; i < message.length; i++) {
			if (offset + model.done >= FILE_LIMIT)
				return refuse(FAULT_WRITE);
			model.stored[model.done++] =
				wire_ring_byte(model.line - 1,
					       n % 4 * slot + i);
		}
	}
	return (message.type == MESSAGE_END && message.length == model.done &&
		(length == LENGTH_UNKNOWN || length == model.done)) ||
	       refuse(FAULT_MALFORMED);
}

static bool model_serve(bool writable, struct message *request)
{
	if (!hear(request))
		return false;
	if (request->type > MESSAGE_REPLACE)
		return refuse(FAULT_MALFORMED);
	if (request->type != MESSAGE_GET)
		return writable ?
			       model_receive(request->offset, request->length) :
			       refuse(FAULT_READ_ONLY);
	if (request->offset > content_size)
		return refuse(FAULT_RANGE);
	if (request->length == LENGTH_UNKNOWN)
		request->length = content_size - request->offset;
	if (request->offset + request->length > content_size)
		return refuse(FAULT_RANGE);
	return model_send(request->length);
}

static bool model_cp(bool fetching, uint64_t length)
{
	struct message accept;

	if (!expect(MESSAGE_ACCEPT, &accept))
		return false;
	if (accept.length == LENGTH_UNKNOWN ||
	    (length != LENGTH_UNKNOWN && accept.length != length))
		return refuse(FAULT_MALFORMED);
	return fetching ? model_receive(0, accept.length) : model_send(length);
}

/* One copy */

static void begin(size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	content_size = size;
	fuzz_fill(content, size);
	fuzz_check(fd >= 0 && write(fd, content, size) == (ssize_t)size,
		   "cannot write %s: %m", path);
	close(fd);
	memset(&wire, 0, sizeof(wire));
	model.line = 0;
	model.fault = FAULT_NONE;
	model.done = 0;
}

static void spoil_script(void)
{
	for (int n = (int)fuzz_below(3); n; n--)
		script_mutate(&wire.script);
	wire.script.hangs_up = fuzz_one_in(2);
	fuzz_input(wire.script.lines, wire.script.count * sizeof(struct line));
}

/* The first @kept bytes are as they were, under @size stored at @offset. */
static void check_file(size_t kept, uint64_t offset, size_t size)
{
	static uint8_t seen[STORED_MAX];
	int fd = open(path, O_RDONLY);

	fuzz_check(lseek(fd, 0, SEEK_END) ==
			   (off_t)MAX(kept, size ? offset + size : 0),
		   "the file has the wrong size");
	fuzz_check(pread(fd, seen, kept, 0) == (ssize_t)kept, "cannot read");
	for (size_t i = 0; i < kept; i++)
		fuzz_check(seen[i] == content[i] ||
				   (i >= offset && i - offset < size),
			   "byte %zu of the file changed", i);
	fuzz_check(!size || (pread(fd, seen, size, (off_t)offset) ==
				     (ssize_t)size &&
			     !memcmp(seen, model.stored, size)),
		   "the file does not hold what was sent");
	close(fd);
}

static void check_wire(bool ok, bool wanted, bool sends, uint64_t offset)
{
	uint64_t told = wire.said[MESSAGE_ERROR].fault;

	fuzz_check(ok == wanted, "the copy %s", ok ? "succeeded" : "failed");
	fuzz_check(told == model.fault, "the peer got code %" PRIu64 ", not %d",
		   told, model.fault);
	fuzz_check(!wire.holds_region && wire.shut, "it did not clean up");
	fuzz_check(!sends || !wire.gave_key, "a sender gave a key");
	fuzz_check(wire.count[MESSAGE_DONE] == (ok && !sends),
		   "DONE does not match the outcome");
	fuzz_check(!ok || wire.said[sends ? MESSAGE_END : MESSAGE_DONE].length ==
				   model.done,
		   "it reported a wrong total");
	fuzz_check(!ok || wire.written_size == (sends ? model.done : 0),
		   "it wrote %zu bytes", wire.written_size);
	fuzz_check(!wire.written_size ||
			   (offset + wire.written_size <= content_size &&
			    !memcmp(wire.written, content + offset,
				    wire.written_size)),
		   "it sent other bytes than the file's");
}

static void play_client(void)
{
	enum message_type type = MESSAGE_GET + fuzz_below(3);
	uint64_t offset = fuzz_below(content_size + 1);
	uint64_t length = fuzz_below(WIRE_FILE_MAX);
	bool known = !fuzz_one_in(3);

	if (fuzz_one_in(16))
		length = 0;
	if (type == MESSAGE_GET)
		length = known ? MIN(length, content_size - offset) :
				 content_size - offset;
	say(type, offset, known ? length : LENGTH_UNKNOWN);
	if (type == MESSAGE_GET)
		play_receiver(length);
	else
		play_sender(length);
}

static bool serve_one(void)
{
	static struct server server;
	struct peer peer = { .server = &server };
	bool writable = !fuzz_one_in(4), ok, sends;
	struct message request = {};
	size_t spare;

	begin(fuzz_below(WIRE_FILE_MAX));
	play_client();
	spoil_script();

	server = (struct server){ .once = true,
				  .timeout_ms = DEFAULT_TIMEOUT_MS,
				  .finished_fd = -1 };
	fuzz_check(!served_open(&server.served, path, writable, 1),
		   "cannot serve %s", path);
	spare = server.served.spare;
	serve_peer(&peer);
	close(server.served.place.directory);

	ok = model_serve(writable, &request);
	sends = request.type == MESSAGE_GET;
	check_wire(server.succeeded, ok, sends, request.offset);
	if (request.type == MESSAGE_REPLACE)
		check_file(ok ? 0 : content_size, 0, ok ? model.done : 0);
	else
		check_file(content_size, request.offset,
			   sends ? 0 : model.done);
	fuzz_check(writable || !wire.gave_key, "a read-only server gave a key");
	fuzz_check(server.served.spare == spare, "a loan was not returned");
	return ok;
}

/* The address is never used: wire.c connects to nothing. */
static bool run_cp(bool fetching, uint64_t length)
{
	char url[] = "rdma://192.0.2.1:7471", name[] = "cp", option[32];
	char *argv[5] = { name, fetching ? url : path, fetching ? path : url,
			  option };
	int first_free = dup(STDOUT_FILENO), status;

	snprintf(option, sizeof(option), "--length=%" PRIu64, length);
	optind = 0;
	status = cp_command.run(length == LENGTH_UNKNOWN ? 3 : 4, argv);
	/* The command leaves its files for exit() to close. */
	closefrom(first_free);
	return status == EXIT_SUCCESS;
}

static bool cp_one(void)
{
	bool fetching = fuzz_one_in(2), whole = fuzz_one_in(2), ok, wanted;
	uint64_t length;

	begin(1 + fuzz_below(WIRE_FILE_MAX));
	length = whole ? content_size : fuzz_below(content_size + 1);
	say(MESSAGE_ACCEPT, 0, length);
	if (fetching)
		play_sender(length);
	else
		play_receiver(length);
	spoil_script();

	ok = run_cp(fetching, whole ? LENGTH_UNKNOWN : length);
	wanted = model_cp(fetching,
			  fetching && whole ? LENGTH_UNKNOWN : length);
	check_wire(ok, wanted, !fetching, 0);
	if (ok && fetching)
		check_file(0, 0, model.done);
	else
		check_file(content_size, 0, 0);
	return ok;
}

static void remove_files(void)
{
	fuzz_check(!unlink(path) && !rmdir(directory), "cannot remove %s: %m",
		   directory);
}

/* In place of main.c */

int next_option(int argc, char **argv, const struct option *options)
{
	return getopt_long(argc, argv, "", options, NULL);
}

void limit_arguments(int argc, char **argv, int max)
{
	fuzz_check(argc - optind <= max, "too many arguments");
}

_Noreturn void usage_error(const char *what, const char *argument)
{
	fuzz_fail("usage: %s", what);
}

int main(void)
{
	static const struct fuzz_test tests[] = {
		{ "protocol.decode", 50000, decode, NULL },
		{ "protocol.serve", 1000, serve_one, NULL },
		{ "protocol.cp", 500, cp_one, remove_files },
	};
	const struct rlimit limit = { FILE_LIMIT, FILE_LIMIT };

	signal(SIGXFSZ, SIG_IGN);
	/* The sanitizers write to the descriptor, which stays as it is. */
	stderr = fopen("/dev/null", "w");
	fuzz_check(stderr && !setrlimit(RLIMIT_FSIZE, &limit) &&
			   mkdtemp(directory),
		   "%m");
	snprintf(path, sizeof(path), "%s/file", directory);
	return fuzz_run(tests, ARRAY_SIZE(tests));
}
