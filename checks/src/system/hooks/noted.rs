//! The functions whose calls are only noted.

use std::ffi::c_void;

use crate::system::calls::{self, Family};
use crate::system::state::Aspect;

// The C library's own calls do not come here, so its stdio needs hooks beside those of `write`.
forward! {
    Family::Random => rand srand random srandom initstate setstate drand48 lrand48 mrand48 srand48
        seed48 lcong48;

    Family::Blocking => sleep usleep nanosleep thrd_sleep pause poll ppoll select pselect epoll_wait
        epoll_pwait sigtimedwait fork forkpty daemon system posix_spawn posix_spawnp waitpid dlopen freopen freopen64
        read __read_chk pread pread64 readv write pwrite pwrite64 writev lseek lseek64 fsync
        fdatasync msync flock ftruncate ftruncate64 ioctl connect send sendto sendmsg recv recvfrom
        recvmsg getaddrinfo syslog __syslog_chk
        stat stat64 lstat lstat64 fstat fstat64 fstatat fstatat64 statx access faccessat readlink
        realpath __realpath_chk readdir readdir64 mkdir rmdir unlink remove rename
        printf __printf_chk fprintf __fprintf_chk vprintf __vprintf_chk vfprintf __vfprintf_chk
        dprintf __dprintf_chk vdprintf perror puts fputs putc fputc putchar fwrite fflush
        fputs_unlocked fputc_unlocked fwrite_unlocked fflush_unlocked
        wprintf __wprintf_chk fwprintf __fwprintf_chk vwprintf vfwprintf __vfwprintf_chk
        fputws fputwc putwc putwchar
        fread __fread_chk fgets __fgets_chk fgetc getc getchar getline getdelim fseek rewind
        __isoc99_fscanf __isoc99_scanf;

    Family::State(Aspect::Floats) => fesetround feenableexcept fedisableexcept;
    Family::State(Aspect::Environment) => setenv unsetenv putenv clearenv;
    Family::State(Aspect::ThreadLocale) => uselocale;
    Family::State(Aspect::Directory) => chdir fchdir;
    Family::State(Aspect::Handlers) => signal __sysv_signal sigaction;
    Family::State(Aspect::SignalMask) => sigprocmask pthread_sigmask;
    Family::State(Aspect::Timers) => alarm ualarm setitimer;
    Family::State(Aspect::Umask) => umask;
    Family::State(Aspect::Limits) => setrlimit setrlimit64 prlimit prlimit64;
    Family::State(Aspect::Streams) => dup2 dup3;
    Family::State(Aspect::Scheduling) => nice setpriority sched_setaffinity pthread_setaffinity_np;
}
