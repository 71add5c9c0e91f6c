# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make rpm" builds this. rdmareg-vm is not packaged, since it takes its kernels from
# Debian with apt.

# DKMS builds the modules, on the machine that they are for.
%global arguments V=1 KDIR= PREFIX=%{_prefix} LIBDIR=%{_libdir} DOCDIR=%{_docdir}/%{name}
# Nothing links with the library that "rdmareg run" preloads.
%global __provides_exclude_from ^%{_libdir}/rdmareg/
# The libraries have been tested only without link-time optimization.
%global _lto_cflags %{nil}

%global about %{expand:rdmareg registers memory and manages address handles for RDMA, on behalf of
kernel drivers and of programs.}

Name:           rdmareg
Version:        1.2.0
Release:        1%{?dist}
Summary:        RDMA memory registration and address handles (command)
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  perl-interpreter
BuildRequires:  libfabric-devel
BuildRequires:  rdma-core-devel

Requires:       librdmareg%{?_isa} = %{version}-%{release}
Recommends:     %{name}-dkms = %{version}-%{release}

%description
%{about}

This package has the manual, and the command that checks devices, lists what
is registered, copies files and times round trips. "rdmareg run" keeps the
registration caches of unmodified MPI, UCX and libfabric programs from going
stale.

%package dkms
Summary:        RDMA memory registration and address handles (kernel modules)
BuildArch:      noarch
Requires:       dkms >= 3.0.10
Requires:       gcc
Requires:       kmod
Requires:       make
Requires(preun): dkms
Requires(posttrans): dkms
Recommends:     kernel-devel

%description dkms
%{about}

This package has the source from which DKMS builds the modules, their udev
rules, and what other modules need to build against them.

%package -n librdmareg
Summary:        RDMA memory registration and address handles (libraries)

%description -n librdmareg
%{about}

This package has the library through which programs use /dev/rdmareg, and a
registration cache that is never stale.

%package -n librdmareg-devel
Summary:        RDMA memory registration and address handles (development files)
Requires:       librdmareg%{?_isa} = %{version}-%{release}

%description -n librdmareg-devel
%{about}

This package has the headers, pkg-config files and man pages of the libraries.

%prep
%setup -q

%build
%set_build_flags
%make_build %{arguments} installed-programs man

%install
%set_build_flags
%make_install %{arguments}
packaging/dkms/copy-source %{buildroot}%{_usrsrc} %{version}
cd %{buildroot}
# This takes the rig, and the list of files that only "make uninstall" reads.
rm -r .%{_datadir}/rdmareg .%{_bindir}/rdmareg-vm .%{_mandir}/man1/rdmareg-vm.1 \
	.%{_datadir}/bash-completion/completions/rdmareg-vm

%post -n librdmareg -p /sbin/ldconfig

%postun -n librdmareg -p /sbin/ldconfig

# In an upgrade, this runs after the old package has removed its modules. A failed
# build must not fail the transaction; DKMS has said why by then.
%posttrans dkms
dkms add -m %{name} -v %{version}
for headers in /lib/modules/*/build/Makefile; do
	[ -e "$headers" ] || continue
	release=${headers#/lib/modules/}
	dkms install -m %{name} -v %{version} -k "${release%%%%/*}"
done
# udev loads the module for the devices that come later.
for device in /sys/class/infiniband/*; do
	[ -e "$device" ] || break
	# DKMS may have built only the watch module.
	if ! modprobe -b rdmareg; then
		echo "rdmareg.ko is not loaded; run 'rdmareg doctor'" >&2
		modprobe -b rdmareg_watch
	fi
	break
done
exit 0

%preun dkms
for module in rdmareg rdmareg_watch; do
	if [ "$1" = 0 ] && [ -d "/sys/module/$module" ]; then
		rmmod "$module" ||
			echo "The module stays loaded; run 'rmmod $module' when it is idle" >&2
	fi
done
dkms remove -m %{name} -v %{version} --all
exit 0

%files
%license COPYING LICENSES
%{_bindir}/rdmareg
%{_libdir}/rdmareg/
%{_datadir}/bash-completion/completions/rdmareg
%{_docdir}/%{name}/
%{_mandir}/man1/rdmareg.1*
%{_mandir}/man1/rdmareg-run.1*

%files dkms
%license COPYING LICENSES
%{_usrsrc}/%{name}-%{version}/
%{_includedir}/rdmareg/
%{_prefix}/lib/udev/rules.d/90-rdmareg.rules
%{_mandir}/man4/*

%files -n librdmareg
%license COPYING LICENSES
%{_libdir}/librdmareg.so.*
%{_libdir}/librdmareg-cache.so.*

%files -n librdmareg-devel
%{_includedir}/*.h
%{_includedir}/linux/rdmareg.h
%{_libdir}/*.so
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/*
%{_mandir}/man7/*
