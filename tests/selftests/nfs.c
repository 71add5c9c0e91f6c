// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port of the NFS client, against the kernel's server. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/disk.h"
#include "lib/fixtures.h"
#include "lib/nfs.h"

#define NFS_TEST(name) TEST_F_TIMEOUT(nfs, name, 120 * rounds())
#define BACKGROUND 0xa5
#define LARGE_VALUE (60 * KIB + 1)

/* A number of repetitions: one for each hundred of RDMAREG_TEST_ROUNDS. */
static int rounds(void)
{
	int hundreds = atoi(getenv("RDMAREG_TEST_ROUNDS") ?: "") / 100;

	return hundreds > 1 ? hundreds : 1;
}

static pid_t *children;
static size_t child_count;

static pid_t fork_child(void)
{
	children = reallocarray(children, child_count + 1, sizeof(*children));
	if (!children)
		fatal("cannot remember a child");
	children[child_count] = fork_or_die();
	if (!children[child_count] && prctl(PR_SET_PDEATHSIG, SIGKILL))
		fatal("cannot tie a child to its test");
	return children[child_count++];
}

/* A failed assertion runs the teardown in the test's process, which uses the mount. */
static void end_children_and_files(void)
{
	for (size_t i = 0; i < child_count; i++)
		if (!waitpid(children[i], NULL, WNOHANG))
			kill(children[i], SIGKILL);
	closefrom(STDERR_FILENO + 1);
}

FIXTURE(nfs) {
	struct nfs_counts start;
};

FIXTURE_SETUP(nfs)
{
	if (!nfs_port_is_built())
		SKIP(return, "this kernel has no port of rpcrdma");
	nfs_enter();
	self->start = nfs_counts();
}

FIXTURE_TEARDOWN_PARENT(nfs)
{
	end_children_and_files();
	EXPECT_TRUE(nfs_leave());
}

static void *shared_memory(size_t length)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fatal("cannot map %zu bytes", length);
	return memory;
}

/*
 * Since @before, keys came from a pool, and each was invalidated. The client hides
 * a failed connection by sending again, so that is checked too.
 */
static bool keys_add_up(struct nfs_counts before)
{
	struct rdmareg_pool_info seen;

	if (!nfs_is_idle())
		return false;
	if (nfs_counts_since(before).connects)
		return complain("the connection failed");
	seen = nfs_counts_since(before).pools;
	if (seen.registrations && !seen.quarantined &&
	    seen.registrations ==
		    seen.remote_invalidations + seen.local_invalidations)
		return true;
	return complain("%llu keys: %llu remote, %llu local, %llu quarantined",
			seen.registrations, seen.remote_invalidations,
			seen.local_invalidations, seen.quarantined);
}

struct file {
	int client;
	int server;
};

static struct file file_open(const char *name, int flags)
{
	int client = nfs_open(NFS_CLIENT, name, flags);

	return (struct file){ client, nfs_open(NFS_SERVER, name, 0) };
}

struct transfer {
	size_t length;
	size_t skew; /* of the buffer, from the start of a page */
	off_t offset; /* in the file */
};

/* The client writes, and the server's own file is compared. */
static bool writes(struct file file, struct transfer io, unsigned int seed)
{
	uint8_t *sent = buffer_reserve(io.skew + io.length);
	uint8_t *stored = buffer_reserve(io.length);
	bool good;

	pattern_fill(sent + io.skew, io.length, seed);
	good = direct_write(file.client, sent + io.skew, io.length,
			    io.offset) &&
	       (!fsync(file.client) || complain("fsync: %m")) &&
	       direct_read(file.server, stored, io.length, io.offset) &&
	       bytes_match(stored, sent + io.skew, io.length);
	buffer_free(sent, io.skew + io.length);
	buffer_free(stored, io.length);
	return good;
}

/* The client reads what the server's file holds, and not a byte around it. */
static bool reads(struct file file, struct transfer io)
{
	size_t room = io.skew + io.length + PAGE;
	uint8_t *seen = memset(buffer_reserve(room), BACKGROUND, room);
	uint8_t *expected = memset(buffer_reserve(room), BACKGROUND, room);
	bool good;

	errno = posix_fadvise(file.client, 0, 0, POSIX_FADV_DONTNEED);
	if (errno)
		fatal("cannot empty the client's cache");
	good = direct_read(file.client, seen + io.skew, io.length, io.offset) &&
	       direct_read(file.server, expected + io.skew, io.length,
			   io.offset) &&
	       bytes_match(seen, expected, room);
	buffer_free(seen, room);
	buffer_free(expected, room);
	return good;
}

static bool copies(struct file file, struct transfer io, unsigned int seed)
{
	return (writes(file, io, seed) && reads(file, io)) ||
	       complain("with %zu bytes at %lld, from byte %zu of a page",
			io.length, (long long)io.offset, io.skew);
}

static bool copies_every_size(struct file file)
{
	/* From inline, over the inline threshold, to more than one RPC carries. */
	static const size_t lengths[] = {
		1,	  511,		3 * KIB,      PAGE - 1,	 PAGE,
		PAGE + 1, 3 * PAGE + 2, 64 * KIB - 3, 128 * KIB, 128 * KIB + 1,
		MIB - 1,  MIB,		MIB + 5,
	};
	unsigned int seed = 0;

	for (int round = 0; round < rounds(); round++) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			struct transfer aligned = { lengths[i], 0, 0 };
			struct transfer odd = { lengths[i],
						(PAGE - 1 + 37 * round) % PAGE,
						1021 * (round + 1) };

			if (!copies(file, aligned, ++seed) ||
			    !copies(file, odd, ++seed))
				return false;
		}
	}
	return true;
}

NFS_TEST(direct_io_of_any_size_and_alignment_matches_the_servers_file)
{
	ASSERT_TRUE(copies_every_size(file_open("file", O_DIRECT)));
	EXPECT_TRUE(keys_add_up(self->start));
}

NFS_TEST(buffered_io_of_any_size_and_alignment_matches_the_servers_file)
{
	ASSERT_TRUE(copies_every_size(file_open("file", 0)));
	EXPECT_TRUE(keys_add_up(self->start));
}

/* nfsd invalidates a key for the client only if it is the RPC's only key. */
NFS_TEST(an_rpc_has_no_key_or_one_that_the_server_invalidates_or_several)
{
	struct file file = file_open("file", O_DIRECT);
	struct nfs_counts seen = nfs_counts();

	ASSERT_TRUE(copies(file, (struct transfer){ .length = 512 }, 1));
	EXPECT_EQ(0, nfs_counts_since(seen).pools.registrations);

	seen = nfs_counts();
	ASSERT_TRUE(copies(file, (struct transfer){ .length = 16 * KIB }, 2));
	seen = nfs_counts_since(seen);
	EXPECT_EQ(2, seen.pools.registrations);
	EXPECT_EQ(2, seen.pools.remote_invalidations);
	EXPECT_EQ(0, seen.pools.local_invalidations);

	seen = nfs_counts();
	ASSERT_TRUE(copies(file, (struct transfer){ .length = MIB }, 3));
	seen = nfs_counts_since(seen);
	EXPECT_GT(seen.pools.registrations, 2);
	EXPECT_EQ(0, seen.pools.remote_invalidations);
	EXPECT_EQ(seen.pools.registrations, seen.pools.local_invalidations);
	EXPECT_TRUE(keys_add_up(self->start));
}

static const char *entry_name(int number)
{
	static char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%0*d", 8 + number % 240, number);
	return name;
}

NFS_TEST(a_large_directory_lists_each_name_once)
{
	int count = 1000 * rounds(), listed = 0;
	int server = open(NFS_SERVER, O_DIRECTORY | O_CLOEXEC);
	bool *seen = calloc(count, sizeof(*seen));
	struct dirent *entry;
	DIR *dir;

	ASSERT_NE(NULL, seen);
	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, mknodat(server, entry_name(i), S_IFREG | 0600, 0));

	dir = opendir(NFS_CLIENT);
	ASSERT_NE(NULL, dir);
	while ((entry = readdir(dir))) {
		int number = atoi(entry->d_name);

		if (entry->d_name[0] == '.')
			continue;
		ASSERT_TRUE(number >= 0 && number < count && !seen[number]);
		ASSERT_STREQ(entry_name(number), entry->d_name);
		seen[number] = true;
		listed++;
	}
	EXPECT_EQ(count, listed);
	EXPECT_GT(nfs_counts_since(self->start).reply_chunks, 0);
	EXPECT_TRUE(keys_add_up(self->start));
}

static bool has_value(int fd, const char *name, size_t length,
		      unsigned int seed)
{
	static uint8_t value[XATTR_SIZE_MAX];
	ssize_t got = fgetxattr(fd, name, value, sizeof(value));

	if (got != (ssize_t)length)
		return complain("%s has %zd bytes, not %zu", name, got, length);
	return pattern_matches(value, length, seed);
}

static bool set_value(int fd, const char *name, size_t length,
		      unsigned int seed)
{
	return !fsetxattr(fd, name, buffer_new(length, seed), length, 0) ||
	       complain("cannot set %zu bytes of %s: %m", length, name);
}

NFS_TEST(extended_attributes_of_any_size_go_both_ways)
{
	static const size_t lengths[] = { 1, PAGE - 1, 5 * PAGE + 2,
					  LARGE_VALUE, XATTR_SIZE_MAX };
	struct file file = file_open("file", 0);
	char name[32], names[1024];
	ssize_t length;

	/* Each name is used once, since the client caches values. */
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		snprintf(name, sizeof(name), "user.sent%zu", i);
		ASSERT_TRUE(set_value(file.client, name, lengths[i], i));
		EXPECT_TRUE(has_value(file.server, name, lengths[i], i));
	}
	/* A change on the server would have to wait for the client's delegation. */
	file.server = nfs_open(NFS_SERVER, "other", 0);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		snprintf(name, sizeof(name), "user.fetched%zu", i);
		ASSERT_TRUE(set_value(file.server, name, lengths[i], i + 100));
	}
	file.client = nfs_open(NFS_CLIENT, "other", 0);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		snprintf(name, sizeof(name), "user.fetched%zu", i);
		EXPECT_TRUE(has_value(file.client, name, lengths[i], i + 100));
	}

	length = flistxattr(file.client, names, sizeof(names));
	ASSERT_GT(length, 0);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		snprintf(name, sizeof(name), "user.fetched%zu", i);
		EXPECT_NE(NULL, memmem(names, length, name, strlen(name) + 1));
	}
	EXPECT_TRUE(keys_add_up(self->start));
}

/* Opens a file of the pattern @seed, which the client has never read. */
static int file_to_read(size_t length, unsigned int seed)
{
	int server = nfs_open(NFS_SERVER, "file", 0);

	if (!direct_write(server, buffer_new(length, seed), length, 0))
		fatal("cannot fill the server's file");
	close(server);
	return nfs_open(NFS_CLIENT, "file", O_DIRECT);
}

static pid_t start_read(int fd, void *buf, size_t length)
{
	pid_t pid = fork_child();

	if (!pid)
		_exit(!direct_read(fd, buf, length, 0));
	return pid;
}

static bool dies_when_killed(pid_t pid)
{
	int status;

	return !kill(pid, SIGKILL) &&
	       (eventually(waitpid(pid, &status, WNOHANG) == pid) ||
		complain("the process waits for the server")) &&
	       WIFSIGNALED(status);
}

NFS_TEST(the_pool_grows_while_the_server_holds_its_keys)
{
	size_t length = 12 * MIB;
	int fd = file_to_read(length, 1);
	uint8_t *buf = shared_memory(length);
	unsigned int size = nfs_counts().pools.size;
	pid_t reader;

	ASSERT_TRUE(rig_run("rig-nfs freeze"));
	reader = start_read(fd, buf, length);
	EXPECT_TRUE(eventually(nfs_counts().pools.in_use > size));
	ASSERT_TRUE(rig_run("rig-nfs thaw"));
	ASSERT_TRUE(child_succeeded(reader));
	EXPECT_TRUE(pattern_matches(buf, length, 1));
	EXPECT_GT(nfs_counts().pools.size, size);
	EXPECT_TRUE(keys_add_up(self->start));
}

/* A READ is asynchronous: it outlives its process, and keeps the pages. */
NFS_TEST(a_killed_readers_key_and_pages_stay_until_the_server_answers)
{
	size_t length = 64 * KIB;
	int fd = file_to_read(length, 1);
	uint8_t *buf = shared_memory(length);
	pid_t reader;

	ASSERT_TRUE(rig_run("rig-nfs freeze"));
	reader = start_read(fd, buf, length);
	ASSERT_TRUE(eventually(nfs_counts_since(self->start)
				       .pools.registrations));
	ASSERT_TRUE(dies_when_killed(reader));
	EXPECT_GT(nfs_counts().pools.in_use, 0);
	EXPECT_TRUE(bytes_match(buf, buffer_reserve(length), length));

	ASSERT_TRUE(rig_run("rig-nfs thaw"));
	EXPECT_TRUE(keys_add_up(self->start));
	EXPECT_TRUE(pattern_matches(buf, length, 1));
}

/* A GETXATTR is synchronous: its pages are freed as the system call returns. */
NFS_TEST(a_killed_callers_key_is_dead_before_its_pages_go_back)
{
	int fd = nfs_open(NFS_SERVER, "file", 0);
	struct nfs_counts before, seen;
	pid_t caller;

	ASSERT_TRUE(set_value(fd, "user.first", 1, 1));
	ASSERT_TRUE(set_value(fd, "user.large", LARGE_VALUE, 2));
	close(fd);
	fd = nfs_open(NFS_CLIENT, "file", 0);
	/* This caches the answer to ACCESS, which would otherwise be sent first. */
	ASSERT_TRUE(has_value(fd, "user.first", 1, 1));

	ASSERT_TRUE(rig_run("rig-nfs freeze"));
	before = nfs_counts();
	caller = fork_child();
	if (!caller)
		_exit(!has_value(fd, "user.large", LARGE_VALUE, 2));
	ASSERT_TRUE(eventually(nfs_counts_since(before).pools.registrations));
	ASSERT_TRUE(dies_when_killed(caller));
	seen = nfs_counts_since(before);
	EXPECT_EQ(0, seen.pools.in_use);
	EXPECT_EQ(seen.pools.registrations, seen.pools.local_invalidations);
	EXPECT_EQ(0, seen.connects);

	/* The server's RDMA Write is refused, which ends the connection. */
	ASSERT_TRUE(rig_run("rig-nfs thaw"));
	EXPECT_TRUE(has_value(fd, "user.large", LARGE_VALUE, 2));
	EXPECT_EQ(1, nfs_counts_since(before).connects);
	EXPECT_TRUE(nfs_is_idle());
}

static const struct {
	const char *name;
	int flags;
	struct transfer io;
} jobs[] = {
	{ "one key", O_DIRECT, { 16 * KIB, 0, 0 } },
	{ "several keys", O_DIRECT, { 300 * KIB + 1, 7, 3 } },
	{ "buffered", 0, { 200 * KIB, 0, 100 } },
};

/* A process for each job, which copies and compares until it is told to stop. */
struct load {
	pid_t pids[ARRAY_SIZE(jobs)];
	atomic_uint copies[ARRAY_SIZE(jobs)];
	atomic_bool failed;
	atomic_bool stop;
};

static struct load *load_start(void)
{
	struct load *load = shared_memory(sizeof(*load));

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		pid_t pid = fork_child();
		struct file file;

		if (pid) {
			load->pids[i] = pid;
			continue;
		}
		file = file_open(jobs[i].name, jobs[i].flags);
		while (!load->stop && !load->failed) {
			if (!copies(file, jobs[i].io, load->copies[i] + i))
				load->failed = true;
			load->copies[i]++;
		}
		_exit(load->failed);
	}
	return load;
}

/*
 * Waits until each job has made a whole copy. The client pauses for up to 30
 * seconds between attempts to connect, so only the test's time limit ends this.
 */
static bool load_flows(struct load *load)
{
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		unsigned int goal = load->copies[i] + 2;

		while (load->copies[i] < goal && !load->failed)
			usleep(10000);
	}
	return !load->failed;
}

/* The load goes on over a new connection, with keys from a new pool. */
static bool load_resumes(struct load *load, struct nfs_counts before)
{
	if (!load_flows(load))
		return false;
	if (!nfs_counts_since(before).connects)
		return complain("the connection was not replaced");
	return nfs_counts().pools.registrations ||
	       complain("the new connection uses no pool");
}

static bool load_stop(struct load *load)
{
	bool good = true;

	load->stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		good &= child_succeeded(load->pids[i]);
	return good && nfs_is_idle();
}

NFS_TEST(io_waits_for_a_server_that_restarts)
{
	struct load *load = load_start();

	ASSERT_TRUE(load_flows(load));
	for (int round = 0; round < rounds(); round++) {
		struct nfs_counts before = nfs_counts();

		ASSERT_TRUE(rig_run("rig-nfs down && rig-nfs up"));
		ASSERT_TRUE(load_resumes(load, before));
	}
	EXPECT_TRUE(load_stop(load));
}

NFS_TEST(io_waits_for_a_device_that_is_removed_under_live_keys)
{
	int fd = file_to_read(MIB, 1);
	struct load *load = load_start();
	uint8_t *buf = shared_memory(MIB);

	ASSERT_TRUE(load_flows(load));
	for (int round = 0; round < rounds(); round++) {
		struct nfs_counts before = nfs_counts();
		pid_t reader, remover;

		memset(buf, 0, MIB);
		ASSERT_TRUE(rig_run("rig-nfs freeze"));
		reader = start_read(fd, buf, MIB);
		ASSERT_TRUE(eventually(nfs_counts().pools.in_use));

		/* The removal also waits for the server, which must be thawed for it. */
		remover = fork_child();
		if (!remover)
			_exit(!rig_run("rig-unplug"));
		EXPECT_TRUE(eventually(!nfs_counts().pools.size));
		ASSERT_TRUE(rig_run("rig-nfs thaw"));
		ASSERT_TRUE(child_succeeded(remover));
		EXPECT_EQ(0, waitpid(reader, NULL, WNOHANG));

		ASSERT_TRUE(rig_run("rig-replug"));
		ASSERT_TRUE(child_succeeded(reader));
		EXPECT_TRUE(pattern_matches(buf, MIB, 1));
		ASSERT_TRUE(load_resumes(load, before));
	}
	EXPECT_TRUE(load_stop(load));
}

int main(int argc, char **argv)
{
	if (nfs_port_is_built())
		nfs_start();
	return test_harness_run(argc, argv);
}
