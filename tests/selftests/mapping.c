// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which kinds of memory can be registered, and which pages a key then shows. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/paths.h"

#define LENGTH (4 * PAGE)
#define DISK "/tmp/mapping-disk"
#define READ_WRITE (PROT_READ | PROT_WRITE)

static int filled(int fd, size_t length)
{
	uint8_t *buf = buffer_new(length, 1);

	if (fd < 0 || write(fd, buf, length) != (ssize_t)length)
		fatal("cannot make a file");
	buffer_free(buf, length);
	return fd;
}

static int memory_file(size_t length)
{
	return filled(memfd_create("mapping", 0), length);
}

/* The filesystem goes when the test exits. */
static int disk_file(size_t length)
{
	int fd;

	if (!rig_run("rig-scratch-fs " DISK " 16M"))
		fatal("cannot make a filesystem");
	fd = filled(open(DISK "/file", O_RDWR | O_CREAT | O_CLOEXEC, 0600),
		    length);
	if (!rig_run("umount --lazy " DISK))
		fatal("cannot detach the filesystem");
	return fd;
}

static uint8_t *map(int fd, size_t length, int prot, int flags)
{
	void *buf = mmap(NULL, length, prot, flags, fd, 0);

	if (buf == MAP_FAILED)
		fatal("mmap failed");
	return buf;
}

static uint64_t faulty_address(void)
{
	return rdmareg_last_details()->value;
}

TEST_F(path, read_only_memory_can_be_read_but_not_written)
{
	uint8_t *buf = buffer_new(LENGTH, 1);

	ASSERT_EQ(0, mprotect(buf + PAGE, LENGTH - PAGE, PROT_READ));
	EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_WRITE), EFAULT,
			NOT_WRITABLE);
	EXPECT_EQ((uintptr_t)buf + PAGE, faulty_address());
	EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, RDMAREG_ACCESS_LOCAL_WRITE),
			EFAULT, NOT_WRITABLE);
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(peer_reads(&self->pair,
			       key_of(REGISTER(buf, LENGTH, ACCESS_READ))));
}

/* A careless pin takes the zero page or the file's, which a write replaces. */
TEST_F(path, a_key_to_private_memory_shows_later_writes)
{
	uint8_t *bufs[] = {
		map(-1, LENGTH, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS),
		map(-1, LENGTH, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS),
		map(memory_file(LENGTH), LENGTH, PROT_READ, MAP_PRIVATE),
		map(memory_file(LENGTH), LENGTH, READ_WRITE, MAP_PRIVATE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(bufs); i++) {
		struct key key = key_of(REGISTER(bufs[i], LENGTH, ACCESS_READ));

		EXPECT_TRUE(peer_reads(&self->pair, key));
		ASSERT_EQ(0, mprotect(bufs[i], LENGTH, READ_WRITE));
		pattern_fill(bufs[i], LENGTH, 2);
		EXPECT_TRUE(peer_reads(&self->pair, key));
	}
}

TEST_F(path, a_peer_writes_into_a_memfd)
{
	int fd = memory_file(LENGTH);
	uint8_t *buf = map(fd, LENGTH, READ_WRITE, MAP_SHARED),
		contents[LENGTH];

	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf, LENGTH, ACCESS_RW))));
	ASSERT_EQ(LENGTH, pread(fd, contents, LENGTH, 0));
	EXPECT_TRUE(bytes_match(contents, buf, LENGTH));
}

TEST_F(path, a_disk_file_can_be_written_only_in_a_private_copy)
{
	int fd = disk_file(LENGTH);
	uint8_t *shared = map(fd, LENGTH, READ_WRITE, MAP_SHARED);
	uint8_t *copy = map(fd, LENGTH, READ_WRITE, MAP_PRIVATE);

	EXPECT_NOT_MADE(TRY_REGISTER(shared, LENGTH, ACCESS_WRITE), EFAULT,
			DISK_FILE);
	EXPECT_EQ((uintptr_t)shared, faulty_address());
	EXPECT_NOT_MADE(TRY_REGISTER(shared, LENGTH,
				     RDMAREG_ACCESS_LOCAL_WRITE),
			EFAULT, DISK_FILE);
	EXPECT_EQ(0, vm_pin());

	EXPECT_TRUE(peer_reads(&self->pair,
			       key_of(REGISTER(shared, LENGTH, ACCESS_READ))));
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(copy, LENGTH, ACCESS_RW))));
	EXPECT_TRUE(pattern_matches(shared, LENGTH, 1));
}

TEST_F(path, a_read_only_shared_mapping_shows_the_file_as_it_changes)
{
	int fds[] = { memory_file(LENGTH), disk_file(LENGTH) };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		uint8_t *buf = map(fds[i], LENGTH, PROT_READ, MAP_SHARED);
		struct key key = key_of(REGISTER(buf, LENGTH, ACCESS_READ));

		EXPECT_TRUE(peer_reads(&self->pair, key));
		ASSERT_EQ(LENGTH,
			  pwrite(fds[i], buffer_new(LENGTH, 2), LENGTH, 0));
		EXPECT_TRUE(peer_reads(&self->pair, key));
		EXPECT_TRUE(peer_cannot_write(&self->pair, key));
		EXPECT_TRUE(pattern_matches(buf, LENGTH, 2));
		EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_RW), EFAULT,
				NOT_WRITABLE);
	}
}

TEST_F(path, a_large_read_only_shared_mapping_is_whole_or_refused)
{
	size_t length = 2 * MIB + PAGE;
	uint8_t *buf = map(memory_file(length), length, PROT_READ, MAP_SHARED);
	struct rdmareg_region *region = TRY_REGISTER(buf, length, ACCESS_READ);

	if (region) {
		EXPECT_TRUE(peer_reads(&self->pair, key_of(region)));
	} else {
		EXPECT_NOT_MADE(region, EMSGSIZE, TOO_LARGE);
		EXPECT_EQ(2 * MIB, rdmareg_last_details()->limit);
	}
}

TEST_F(path, a_region_can_span_different_mappings)
{
	uint8_t *buf = buffer_new(LENGTH, 2);

	ASSERT_EQ(buf + PAGE,
		  mmap(buf + PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED,
		       memory_file(PAGE), 0));
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf, LENGTH, ACCESS_RW))));
	ASSERT_EQ(0, mprotect(buf + PAGE, 2 * PAGE, PROT_READ));
	EXPECT_TRUE(peer_reads(&self->pair,
			       key_of(REGISTER(buf, LENGTH, ACCESS_READ))));
}

TEST_F(path, a_hole_anywhere_is_refused_and_named)
{
	for (size_t hole = 0; hole < LENGTH; hole += PAGE) {
		uint8_t *buf = buffer_new(LENGTH, 1);

		buffer_free(buf + hole, PAGE);
		EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_RW), EFAULT,
				NOT_MAPPED);
		EXPECT_EQ((uintptr_t)buf + hole, faulty_address());
		EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_READ), EFAULT,
				NOT_MAPPED);
	}
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, inaccessible_memory_is_refused)
{
	uint8_t *buf = buffer_new(LENGTH, 1);

	ASSERT_EQ(0, mprotect(buf + 2 * PAGE, PAGE, PROT_NONE));
	EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_READ), EFAULT,
			NOT_READABLE);
	EXPECT_EQ((uintptr_t)buf + 2 * PAGE, faulty_address());
	EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, 0), EFAULT, NOT_READABLE);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, addresses_outside_the_process_are_refused)
{
	void *kernel = (void *)0xffff888000000000;
	unsigned int access = ACCESS_READ | RDMAREG_ACCESS_ZERO_BASED;

	EXPECT_NOT_MADE(TRY_REGISTER(kernel, PAGE, ACCESS_READ), EFAULT,
			NOT_MAPPED);
	EXPECT_NOT_MADE(TRY_REGISTER(kernel, PAGE, access), EFAULT, NOT_MAPPED);
	EXPECT_NOT_MADE(TRY_REGISTER(NULL, PAGE, ACCESS_READ), EFAULT,
			NOT_MAPPED);
}

TEST_F(path, pages_past_the_end_of_a_file_are_refused)
{
	uint8_t *buf = map(memory_file(PAGE), LENGTH, READ_WRITE, MAP_SHARED);

	EXPECT_NOT_MADE(TRY_REGISTER(buf, LENGTH, ACCESS_RW), EFAULT,
			NOT_PINNABLE);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, a_key_keeps_its_pages_when_the_range_is_replaced)
{
	uint8_t *buf = buffer_new(LENGTH, 1);
	struct key key = key_of(REGISTER(buf, LENGTH, ACCESS_RW));

	ASSERT_EQ(buf, mmap(buf, LENGTH, READ_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	pattern_fill(buf, LENGTH, 2);
	key.memory = buffer_new(LENGTH, 1);
	EXPECT_TRUE(peer_reads(&self->pair, key));
}

TEST_F(path, after_a_fork_the_key_follows_the_parent)
{
	uint8_t *writable = buffer_new(LENGTH, 1),
		*readable = buffer_new(LENGTH, 1);
	struct key writable_key = key_of(REGISTER(writable, LENGTH, ACCESS_RW));
	struct key readable_key =
		key_of(REGISTER(readable, LENGTH, ACCESS_READ));
	int go[2];
	pid_t child;
	char byte;

	ASSERT_EQ(0, pipe(go));
	child = fork_or_die();
	if (!child) {
		close(go[1]);
		_exit(read(go[0], &byte, 1) ||
		      !pattern_matches(writable, LENGTH, 1) ||
		      !pattern_matches(readable, LENGTH, 1));
	}

	pattern_fill(writable, LENGTH, 2);
	pattern_fill(readable, LENGTH, 2);
	EXPECT_TRUE(peer_reads(&self->pair, writable_key));
	EXPECT_TRUE(peer_reads(&self->pair, readable_key));
	EXPECT_TRUE(peer_writes(&self->pair, writable_key));
	close(go[1]);
	EXPECT_TRUE(child_succeeded(child));
}

TEST_F(path, huge_pages_need_no_flag)
{
	uint8_t *buf;

	rig_write("/proc/sys/vm/nr_overcommit_hugepages", "1");
	buf = map(-1, 2 * MIB, READ_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB);
	rig_write("/proc/sys/vm/nr_overcommit_hugepages", "0");

	pattern_fill(buf, 2 * MIB, 1);
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf + MIB + 5, 64 * KIB,
						ACCESS_RW))));
}

TEST_HARNESS_MAIN
