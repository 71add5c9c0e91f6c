// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules that all ioctls share. Each test takes every ioctl's good call,
 * spoils it, checks that the refusal changed nothing, and then makes the call.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/fixtures.h"
#include "lib/scene.h"

#define UNUSED_HANDLE 9999
#define FILLER 0xa5

FIXTURE(abi) {
	struct scene scene;
	struct call call, good;
	struct snapshot before;
	/* A page with an inaccessible one after it. */
	uint8_t *page, *beyond;
};

FIXTURE_SETUP(abi)
{
	rig_publish(true);
	scene_open(&self->scene);
	self->page = buffer_reserve(2 * PAGE);
	self->beyond = self->page + PAGE;
	ASSERT_EQ(0, mprotect(self->beyond, PAGE, PROT_NONE));
}

FIXTURE_TEARDOWN(abi)
{
	scene_close(&self->scene);
}

static int fd_of(FIXTURE_DATA(abi) * self)
{
	return scene_fd(&self->scene, self->call.nr);
}

static void remember(FIXTURE_DATA(abi) * self)
{
	self->good = self->call;
	scene_snapshot(&self->scene, &self->before);
}

static const struct ioctl_spec *stage(FIXTURE_DATA(abi) * self, unsigned int nr)
{
	scene_stage(&self->scene, &self->call, nr);
	remember(self);
	return ioctl_spec(nr);
}

/* Afterwards the call is good again, and keeps the refusal's details. */
static bool refused_at(FIXTURE_DATA(abi) * self, void *arg, int errnum,
		       int cause)
{
	struct call *call = &self->call;
	bool ok = call_gave(call, call_make_at(fd_of(self), call, arg), errnum,
			    cause);

	if (!scene_is_unchanged(&self->scene, &self->before)) {
		ok = complain("a failed %s had an effect",
			      ioctl_spec(call->nr)->name);
		scene_snapshot(&self->scene, &self->before);
	}
	self->good.err = call->err;
	*call = self->good;
	return ok;
}

static bool works(FIXTURE_DATA(abi) * self)
{
	return call_works(fd_of(self), &self->call) &&
	       scene_shows_effect(&self->scene, &self->call);
}

#define EXPECT_REFUSED_AT(arg, errnum, cause) \
	EXPECT_TRUE(refused_at(self, arg, errnum, RDMAREG_CAUSE_##cause))
#define EXPECT_REFUSED(errnum, cause)                         \
	EXPECT_TRUE(refused_at(self, &self->call.hdr, errnum, \
			       RDMAREG_CAUSE_##cause))

static bool is_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	return bytes[0] == value && !memcmp(bytes, bytes + 1, length - 1);
}

TEST_F(abi, no_ioctl_exists_outside_the_table_or_on_the_other_node)
{
	const int fds[] = { self->scene.fd, self->scene.watch_fd };

	for (unsigned int n = RDMAREG_IOC_BASE; n <= _IOC_NRMASK; n++) {
		unsigned int nr = _IO(RDMAREG_IOC_TYPE, n);

		for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
			if (ioctl_spec(nr) &&
			    fds[i] == scene_fd(&self->scene, nr))
				continue;
			call_init(&self->call, nr, 0);
			EXPECT_TRUE(call_gave(&self->call,
					      call_make(fds[i], &self->call),
					      ENOTTY,
					      RDMAREG_CAUSE_UNKNOWN_COMMAND));
			EXPECT_EQ(nr, self->call.err.value);
		}
	}
}

TEST_F(abi, the_struct_of_a_foreign_ioctl_is_left_alone)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		unsigned int nr = ioctl_specs[i].nr;
		unsigned int foreign[] = { nr | IOC_IN, nr - RDMAREG_IOC_BASE,
					   nr + (1 << _IOC_TYPESHIFT) };

		for (size_t j = 0; j < ARRAY_SIZE(foreign); j++) {
			call_init(&self->call, foreign[j], 0);
			EXPECT_TRUE(call_gave(&self->call,
					      call_make(fd_of(self),
							&self->call),
					      ENOTTY, RDMAREG_CAUSE_NONE));
		}
	}
}

TEST_F(abi, a_short_struct_is_refused)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);
		size_t first_size = spec->size - spec->growth;

		self->call.hdr.size = first_size - 1;
		EXPECT_REFUSED(EINVAL, SHORT_STRUCT);
		EXPECT_EQ(first_size - 1, self->call.err.value);
		EXPECT_EQ(first_size, self->call.err.limit);
		/* This one is too short to have an error pointer. */
		self->call.hdr.size = 0;
		EXPECT_REFUSED(EINVAL, NONE);
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, a_struct_of_its_first_size_still_works)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = &ioctl_specs[i];
		size_t growth = spec->growth + spec->element_growth;
		uint8_t *end = spec->growth ?
				       self->call.bytes + spec->size :
				       self->call.data.bytes + spec->element;

		if (!growth)
			continue;
		stage(self, spec->nr);
		self->call.hdr.size -= spec->growth;
		if (spec->element)
			self->call.query.info.size -= spec->element_growth;
		memset(end - growth, FILLER, growth);
		EXPECT_TRUE(works(self));
		EXPECT_TRUE(is_all(end - growth, growth, FILLER));
	}
}

TEST_F(abi, a_longer_struct_works_only_with_a_zero_tail)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);

		self->call.hdr.size++;
		self->call.bytes[spec->size] = 1;
		EXPECT_REFUSED(E2BIG, UNKNOWN_TAIL);
		EXPECT_EQ(spec->size, self->call.err.limit);
		self->call.hdr.size = 4096;
		self->call.bytes[4095] = 1;
		EXPECT_REFUSED(E2BIG, UNKNOWN_TAIL);
		self->call.hdr.size = 4097;
		EXPECT_REFUSED(E2BIG, UNKNOWN_TAIL);

		self->call.hdr.size = 4096;
		EXPECT_TRUE(works(self));
		EXPECT_TRUE(is_all(self->call.bytes + spec->size,
				   4096 - spec->size, 0));
	}
}

TEST_F(abi, nothing_past_the_size_is_read_or_written)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);

		memset(self->call.bytes + spec->size, FILLER, 64);
		memset(self->call.data.bytes + spec->element +
			       64 * !spec->element,
		       FILLER, 64);
		EXPECT_TRUE(works(self));
		EXPECT_TRUE(is_all(self->call.bytes + spec->size, 64, FILLER));
		EXPECT_TRUE(is_all(self->call.data.bytes + spec->element +
					   64 * !spec->element,
				   64, FILLER));
	}
}

TEST_F_TIMEOUT(abi, each_unknown_flag_is_refused, 120)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);

		for (uint32_t flag = 1; flag; flag <<= 1) {
			if (flag & spec->flags)
				continue;
			self->call.hdr.flags = flag;
			EXPECT_REFUSED(EOPNOTSUPP, UNKNOWN_FLAG);
			EXPECT_EQ(flag, self->call.err.value);
		}
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, each_reserved_byte_must_be_zero)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);

		self->call.hdr.reserved = 1;
		EXPECT_REFUSED(EOPNOTSUPP, RESERVED);
		for (const struct field *field = spec->reserved; field->size;
		     field++) {
			for (size_t byte = 0; byte < field->size; byte++) {
				self->call.bytes[field->offset + byte] = 1;
				EXPECT_REFUSED(EOPNOTSUPP, RESERVED);
			}
		}
		if (!spec->types) {
			self->call.hdr.handle = self->scene.domain;
			EXPECT_REFUSED(EOPNOTSUPP, RESERVED);
		}
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, an_unreadable_struct_is_refused)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);
		size_t readable = spec->size - 8;

		/* Without a header there is nowhere to put a cause. */
		EXPECT_REFUSED_AT(NULL, EFAULT, NONE);
		EXPECT_REFUSED_AT(self->beyond, EFAULT, NONE);

		memcpy(self->beyond - readable, self->call.bytes, readable);
		EXPECT_REFUSED_AT(self->beyond - readable, EFAULT, BAD_POINTER);

		self->call.hdr.size += 8;
		memcpy(self->beyond - spec->size, self->call.bytes, spec->size);
		EXPECT_REFUSED_AT(self->beyond - spec->size, EFAULT,
				  BAD_POINTER);
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, a_read_only_struct_is_refused_if_it_has_outputs)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = stage(self, ioctl_specs[i].nr);

		ASSERT_EQ(0,
			  mprotect(self->page, PAGE, PROT_READ | PROT_WRITE));
		memcpy(self->page, self->call.bytes, spec->size);
		ASSERT_EQ(0, mprotect(self->page, PAGE, PROT_READ));

		if (spec->has_outputs) {
			EXPECT_REFUSED_AT(self->page, EFAULT, BAD_POINTER);
			EXPECT_TRUE(works(self));
		} else {
			EXPECT_EQ(0, call_make_at(fd_of(self), &self->call,
						  self->page));
			EXPECT_TRUE(scene_shows_effect(&self->scene,
						       &self->call));
		}
	}
}

TEST_F(abi, the_errno_survives_a_missing_or_bad_error_pointer)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		stage(self, ioctl_specs[i].nr);
		self->call.hdr.reserved = 1;
		self->call.hdr.error = (uintptr_t)self->beyond;
		EXPECT_REFUSED(EOPNOTSUPP, NONE);
		self->call.hdr.reserved = 1;
		self->call.hdr.error = 0;
		EXPECT_REFUSED(EOPNOTSUPP, NONE);
		self->call.hdr.error = 0;
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, an_inaccessible_array_is_refused)
{
	ASSERT_EQ(0, mprotect(self->page, PAGE, PROT_READ));
	for (int i = 0; i < IOCTL_COUNT; i++) {
		if (!ioctl_specs[i].element)
			continue;
		stage(self, ioctl_specs[i].nr);
		self->call.query.info.ptr = (uintptr_t)self->beyond;
		EXPECT_REFUSED(EFAULT, BAD_POINTER);
		self->call.query.info.ptr = (uintptr_t)self->beyond -
					    ioctl_specs[i].element / 2;
		EXPECT_REFUSED(EFAULT, BAD_POINTER);
		if (!ioctl_specs[i].reads_elements) {
			self->call.query.info.ptr = (uintptr_t)self->page;
			EXPECT_REFUSED(EFAULT, BAD_POINTER);
		}
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, an_inaccessible_message_buffer_is_refused)
{
	stage(self, RDMAREG_IOC_RECEIVE);
	self->call.receive.data = (uintptr_t)self->beyond - 1;
	EXPECT_REFUSED(EFAULT, BAD_POINTER);
	EXPECT_TRUE(works(self));

	stage(self, RDMAREG_IOC_SUBMIT);
	self->call.data.op = scene_op(&self->scene, RDMAREG_OP_SEND, false);
	self->call.data.op.data = (uintptr_t)self->beyond - 1;
	EXPECT_REFUSED(EFAULT, BAD_POINTER);
	EXPECT_TRUE(works(self));
}

TEST_F(abi, array_elements_grow_like_structs)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		size_t size = ioctl_specs[i].element;
		uint8_t *tail = self->call.data.bytes + size;

		if (!size)
			continue;
		stage(self, ioctl_specs[i].nr);
		self->call.query.info.size = size -
					     ioctl_specs[i].element_growth - 1;
		EXPECT_REFUSED(EINVAL, SHORT_STRUCT);
		self->call.query.info.size = 0;
		EXPECT_REFUSED(EINVAL, SHORT_STRUCT);
		self->call.query.info.size = 4097;
		EXPECT_REFUSED(E2BIG, UNKNOWN_TAIL);

		self->call.query.info.size = size + 16;
		memset(tail, FILLER, 16);
		if (ioctl_specs[i].reads_elements) {
			EXPECT_REFUSED(E2BIG, UNKNOWN_TAIL);
			self->call.query.info.size = size + 16;
		}
		EXPECT_TRUE(works(self));
		EXPECT_TRUE(is_all(tail, 16, 0));
	}
}

TEST_F(abi, a_stale_handle_is_refused)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		uint32_t handles[] = { 0, 0, UNUSED_HANDLE, UINT32_MAX };
		struct call destroy;

		if (!ioctl_specs[i].types)
			continue;
		scene_stage(&self->scene, &self->call, ioctl_specs[i].nr);
		scene_stage(&self->scene, &destroy, RDMAREG_IOC_DESTROY);
		call_must(self->scene.fd, &destroy);
		handles[0] = destroy.hdr.handle;
		remember(self);

		for (size_t j = 0; j < ARRAY_SIZE(handles); j++) {
			self->call.hdr.handle = handles[j];
			EXPECT_REFUSED(ENOENT, STALE_HANDLE);
			EXPECT_EQ(handles[j], self->call.err.value);
		}
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, a_handle_means_nothing_to_another_open)
{
	int fd = raw_open();

	for (int i = 0; i < IOCTL_COUNT; i++) {
		if (!ioctl_specs[i].types)
			continue;
		stage(self, ioctl_specs[i].nr);
		EXPECT_TRUE(call_gave(&self->call, call_make(fd, &self->call),
				      ENOENT, RDMAREG_CAUSE_STALE_HANDLE));
		EXPECT_TRUE(works(self));
	}
}

/* Puts a handle of each type that is not in "types" into a field of the call. */
static bool refuses_other_types(FIXTURE_DATA(abi) * self, uint32_t *field,
				unsigned int types)
{
	bool ok = true;

	for (int type = RDMAREG_TYPE_DOMAIN; type <= RDMAREG_TYPE_DGRAM;
	     type++) {
		if (types & (1U << type))
			continue;
		*field = scene_handle(&self->scene, type);
		ok &= refused_at(self, &self->call.hdr, EBADF,
				 RDMAREG_CAUSE_WRONG_TYPE);
	}
	return ok;
}

TEST_F(abi, a_handle_of_another_type_is_refused)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		if (!ioctl_specs[i].types)
			continue;
		stage(self, ioctl_specs[i].nr);
		EXPECT_TRUE(refuses_other_types(self, &self->call.hdr.handle,
						ioctl_specs[i].types));
		EXPECT_TRUE(works(self));
	}
}

TEST_F(abi, handles_in_a_body_are_checked_too)
{
	const struct {
		unsigned int nr;
		uint32_t *field;
		enum rdmareg_type type;
	} fields[] = {
		{ RDMAREG_IOC_REGION_CREATE, &self->call.region.conn,
		  RDMAREG_TYPE_CONN },
		{ RDMAREG_IOC_WINDOW_CREATE, &self->call.region.conn,
		  RDMAREG_TYPE_CONN },
		{ RDMAREG_IOC_REGION_CREATE_BATCH, &self->call.batch.conn,
		  RDMAREG_TYPE_CONN },
		{ RDMAREG_IOC_REGION_DESTROY_BATCH, &self->call.data.handle,
		  RDMAREG_TYPE_REGION },
		{ RDMAREG_IOC_ARENA_REGION, &self->call.cut.conn,
		  RDMAREG_TYPE_CONN },
		{ RDMAREG_IOC_ARENA_REGION, &self->call.cut.arena,
		  RDMAREG_TYPE_ARENA },
		{ RDMAREG_IOC_ATTACH_ARENA, &self->call.attach_arena.arena,
		  RDMAREG_TYPE_ARENA },
		{ RDMAREG_IOC_ACCEPT, &self->call.accept.listener,
		  RDMAREG_TYPE_LISTENER },
		{ RDMAREG_IOC_SUBMIT, &self->call.data.op.region,
		  RDMAREG_TYPE_REGION },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		stage(self, fields[i].nr);
		*fields[i].field = UNUSED_HANDLE;
		EXPECT_REFUSED(ENOENT, STALE_HANDLE);
		EXPECT_TRUE(refuses_other_types(self, fields[i].field,
						1U << fields[i].type));
		EXPECT_TRUE(works(self));
	}

	call_init(&self->call, RDMAREG_IOC_SUBMIT, self->scene.dgram);
	self->call.data.op = scene_op(&self->scene, RDMAREG_OP_SEND, true);
	remember(self);
	self->call.data.op.address = UNUSED_HANDLE;
	EXPECT_REFUSED(ENOENT, STALE_HANDLE);
	EXPECT_TRUE(refuses_other_types(self, &self->call.data.op.address,
					1U << RDMAREG_TYPE_ADDRESS));
	EXPECT_TRUE(call_works(fd_of(self), &self->call));
}

TEST_F(abi, a_descriptor_in_a_body_must_be_an_open_of_the_device)
{
	const struct {
		unsigned int nr;
		int32_t *field;
	} fields[] = {
		{ RDMAREG_IOC_ACCEPT, &self->call.accept.listener_fd },
		{ RDMAREG_IOC_ARENA_REGION, &self->call.cut.arena_fd },
		{ RDMAREG_IOC_ATTACH_ARENA, &self->call.attach_arena.arena_fd },
	};
	int fd = open("/dev/null", O_RDONLY);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		stage(self, fields[i].nr);
		*fields[i].field = fd;
		EXPECT_REFUSED(EBADF, WRONG_TYPE);
		*fields[i].field = UNUSED_HANDLE;
		EXPECT_REFUSED(EBADF, WRONG_TYPE);
		*fields[i].field = self->scene.fd;
		EXPECT_TRUE(works(self));
	}
}

#define AT(member) (1U << offsetof(struct rdmareg_ioc_op, member) / 4)
#define DGRAM_FIELDS (AT(address) | AT(qpn) | AT(qkey))
#define ONE_SIDED_FIELDS                                                      \
	(AT(offset) | AT(remote_addr) | AT(operand) | AT(swap) | AT(region) | \
	 AT(rkey))

TEST_F(abi, an_operation_must_clear_the_fields_that_it_does_not_use)
{
	static const struct {
		enum rdmareg_opcode opcode;
		bool dgram;
		/* A bit for each 32-bit word that starts such a field. */
		uint32_t unused;
	} ops[] = {
		{ RDMAREG_OP_READ, false,
		  AT(data) | AT(operand) | AT(swap) | DGRAM_FIELDS },
		{ RDMAREG_OP_WRITE, false,
		  AT(data) | AT(operand) | AT(swap) | DGRAM_FIELDS },
		{ RDMAREG_OP_FETCH_ADD, false,
		  AT(offset) | AT(data) | AT(swap) | AT(length) | AT(region) |
			  DGRAM_FIELDS },
		{ RDMAREG_OP_COMPARE_SWAP, false,
		  AT(offset) | AT(data) | AT(length) | AT(region) |
			  DGRAM_FIELDS },
		{ RDMAREG_OP_SEND, false, ONE_SIDED_FIELDS | DGRAM_FIELDS },
		{ RDMAREG_OP_SEND, true, ONE_SIDED_FIELDS },
	};
	struct scene *scene = &self->scene;

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		uint32_t queue = ops[i].dgram ? scene->dgram : scene->conn;

		call_init(&self->call, RDMAREG_IOC_SUBMIT, queue);
		self->call.data.op = scene_op(scene, ops[i].opcode,
					      ops[i].dgram);
		remember(self);
		for (int word = 0; word < 32; word++) {
			if (!(ops[i].unused & (1U << word)))
				continue;
			self->call.data.bytes[4 * word] = 1;
			EXPECT_REFUSED(EOPNOTSUPP, RESERVED);
		}
		self->call.data.op.flags = 1;
		EXPECT_REFUSED(EOPNOTSUPP, UNKNOWN_FLAG);
		ASSERT_TRUE(call_works(scene->fd, &self->call));

		call_init(&self->call, RDMAREG_IOC_REAP, queue);
		self->call.reap.min = 1;
		self->call.reap.timeout_ms = TIMEOUT_MS;
		call_must(scene->fd, &self->call);
		EXPECT_EQ(0, self->call.data.completion.error);
	}
}

TEST_F(abi, one_bad_operation_stops_the_batch_and_is_named)
{
	struct rdmareg_ioc_op ops[3];

	stage(self, RDMAREG_IOC_SUBMIT);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = self->call.data.op;
	ops[2].opcode = RDMAREG_OP_SEND + 1;
	self->call.submit.ops.ptr = (uintptr_t)ops;
	self->call.submit.ops.count = ARRAY_SIZE(ops);
	EXPECT_REFUSED(EOPNOTSUPP, BAD_OPCODE);
	EXPECT_EQ(2, self->call.err.index);
	EXPECT_TRUE(pattern_matches(self->scene.peer.memory, PAGE, 2));
	EXPECT_TRUE(works(self));
}

TEST_F(abi, a_device_name_with_no_end_is_refused)
{
	stage(self, RDMAREG_IOC_DOMAIN_CREATE);
	memset(self->call.domain.device, 'x', RDMAREG_NAME_MAX);
	EXPECT_REFUSED(ENODEV, UNKNOWN_DEVICE);
	EXPECT_TRUE(works(self));
}

TEST_F(abi, a_child_of_fork_is_refused_every_ioctl)
{
	for (int i = 0; i < IOCTL_COUNT; i++) {
		pid_t child;

		stage(self, ioctl_specs[i].nr);
		child = fork_or_die();
		if (!child)
			_exit(!call_gave(&self->call,
					 call_make(fd_of(self), &self->call),
					 EPERM, RDMAREG_CAUSE_OTHER_PROCESS));
		EXPECT_TRUE(child_succeeded(child));
		EXPECT_TRUE(scene_is_unchanged(&self->scene, &self->before));
		EXPECT_TRUE(works(self));
	}
}

TEST_HARNESS_MAIN
