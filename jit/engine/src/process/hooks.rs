//! The functions of the C library that a guest must hear of, whoever calls them.
//!
//! The executable defines each of [`NAMES`] as a jump to its [`wrapper`], which goes on to the library's function.

use std::arch::naked_asm;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::exit_hook::{Ending, announce};
use super::rights::{self, Change};
use super::{Loaded, call_program, fork, run_exit_hook};

/// Gives the result if it has made the call itself.
type Hook = fn(&Call) -> Option<isize>;

macro_rules! hooks {
    ($($hook:expr => $($name:ident)*;)*) => {
        /// The functions that have a wrapper.
        pub(crate) const NAMES: &[&str] = &[$($(stringify!($name),)*)*];
        const HOOKS: &[Hook] = &[$($({ _ = stringify!($name); $hook },)*)*];
    };
}

hooks! {
    exit => _exit _Exit;
    replace_program => fexecve execveat;
    execute => execve execv execl execle;
    search_and_execute => execvp execvpe execlp;
    copy_process => _Fork;
    clone => clone;
    credentials => setuid setgid seteuid setegid setreuid setregid setresuid setresgid setfsuid setfsgid;
    credentials => setgroups initgroups capset;
    surroundings => chroot setns;
    |call| unshare(call, call.arguments[0]) => unshare;
    |call| prctl(call, call.arguments[0]) => prctl;
    system_call => syscall;
}

/// The size of each entry of [`entries`].
const ENTRY: usize = 16;

/// The address of the wrapper of `name`, which must be one of [`NAMES`].
pub(crate) fn wrapper(name: &str) -> usize {
    let index = NAMES.iter().position(|&known| known == name).expect("the function has a wrapper");
    entries as *const () as usize + index * ENTRY
}

/// The registers and the stack of a call, as [`entries`] lays them out.
#[repr(C)]
#[derive(Clone, Copy)]
struct Call {
    arguments: [usize; 6],
    /// The library's function.
    function: usize,
    /// The number of vector arguments, and later the result.
    rax: isize,
    _padding: usize,
    _return_address: usize,
    seventh_argument: usize,
}

impl Call {
    fn make(&self) -> isize {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;
        let [a, b, c, d, e, f] = self.arguments;
        // SAFETY: the program asked for this call, and none of the functions takes anything but seven words or fewer.
        unsafe { std::mem::transmute::<usize, Function>(self.function)(a, b, c, d, e, f, self.seventh_argument) }
    }
}

/// One entry for each name. A call that no hook has made goes on with a jump, as `execl` has any number of arguments.
#[unsafe(naked)]
unsafe extern "C" fn entries() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lhook, 0",
        ".rept {count}",
        // `mov r11d, index` and `jmp 2f` in their long forms, so that all entries have one size.
        ".byte 0x41, 0xbb",
        ".long .Lhook",
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".fill {entry} - 11, 1, 0xcc",
        ".set .Lhook, .Lhook + 1",
        ".endr",
        "2:",
        ".irp register, rax, rax, rax, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, rsp",
        "mov esi, r11d",
        "call {dispatch}",
        "test al, al",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, r11, rax, r10",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jnz 3f",
        "jmp r11",
        "3:",
        "ret",
        ".cfi_endproc",
        count = const NAMES.len(),
        entry = const ENTRY,
        dispatch = sym dispatch,
    )
}

/// Says whether the call has been made.
extern "C" fn dispatch(call: &mut Call, index: usize) -> bool {
    static FUNCTIONS: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; NAMES.len()];
    call.function = FUNCTIONS[index].load(Ordering::Relaxed);
    if call.function == 0 {
        call.function = Loaded::of_program().find_next(NAMES[index]).unwrap_or(missing as *const () as usize);
        FUNCTIONS[index].store(call.function, Ordering::Relaxed);
    }
    HOOKS[index](call).map(|result| call.rax = result).is_some()
}

/// Stands for a function that this C library is too old for.
extern "C" fn missing() -> isize {
    -1
}

fn exit(_: &Call) -> Option<isize> {
    run_exit_hook();
    None
}

fn replace_program(_: &Call) -> Option<isize> {
    announce(Ending::Exec);
    None
}

/// A program that searches for a command tries many files that are not there.
fn execute(call: &Call) -> Option<isize> {
    // SAFETY: the kernel checks the pointer.
    let may_work = !rights::is_filtered() && unsafe { libc::access(call.arguments[0] as *const _, libc::F_OK) } == 0;
    may_work.then(|| replace_program(call))?
}

fn search_and_execute(call: &Call) -> Option<isize> {
    // SAFETY: the program must pass a C string.
    let is_path = unsafe { CStr::from_ptr(call.arguments[0] as *const _) }.to_bytes().contains(&b'/');
    if is_path { execute(call) } else { replace_program(call) }
}

fn copy_process(call: &Call) -> Option<isize> {
    fork::prepare();
    let result = call.make();
    if result as c_int == 0 {
        fork::resume_in_child()
    } else {
        fork::resume()
    }
    Some(result)
}

fn copies_memory(flags: usize) -> bool {
    flags as c_int & libc::CLONE_VM == 0
}

fn clone(call: &Call) -> Option<isize> {
    extern "C" fn start_child(call: &Call) -> c_int {
        fork::resume_in_child();
        let [function, _, _, argument, ..] = call.arguments;
        // SAFETY: the program asked for this call.
        let status = unsafe { call_program([argument, 0, 0], function) };
        // The C library now ends this thread alone.
        rights::park_monitor();
        status as c_int
    }
    let [function, stack, flags, _, parent_id, storage] = call.arguments;
    // With other thread-local storage, the child could not enter the engine at all.
    (function != 0 && copies_memory(flags) && flags as c_int & libc::CLONE_SETTLS == 0).then(|| {
        let (start, original) = (start_child as *const () as usize, std::ptr::from_ref(call) as usize);
        copy_process(&Call { arguments: [start, stack, flags, original, parent_id, storage], ..*call })
    })?
}

/// Makes the call, which has made `change` if it succeeds.
fn changing(call: &Call, change: Change) -> Option<isize> {
    let mut result = 0;
    rights::change(|| {
        result = call.make();
        if result as c_int == -1 { Change::Credentials } else { change }
    });
    Some(result)
}

fn credentials(call: &Call) -> Option<isize> {
    changing(call, Change::Credentials)
}

fn surroundings(call: &Call) -> Option<isize> {
    changing(call, Change::Surroundings)
}

fn unshare(call: &Call, flags: usize) -> Option<isize> {
    if flags as c_int & (libc::CLONE_NEWUSER | libc::CLONE_NEWNS) != 0 { surroundings(call) } else { credentials(call) }
}

fn prctl(call: &Call, option: usize) -> Option<isize> {
    match option as c_int {
        libc::PR_SET_SECCOMP => changing(call, Change::Filter),
        libc::PR_SET_NO_NEW_PRIVS | libc::PR_CAPBSET_DROP | libc::PR_SET_SECUREBITS | libc::PR_CAP_AMBIENT => {
            credentials(call)
        }
        _ => None,
    }
}

#[expect(non_upper_case_globals, reason = "the system calls have the kernel's names")]
fn system_call(call: &Call) -> Option<isize> {
    use libc::*;
    /// The words of `struct clone_args` up to the stack's address.
    type CloneArguments = [usize; 6];
    let [number, first, second, ..] = call.arguments;
    match number as c_long {
        SYS_exit_group => self::exit(call),
        SYS_execveat => replace_program(call),
        SYS_execve => execute(&Call { arguments: [first; 6], ..*call }),
        SYS_fork => copy_process(call),
        SYS_clone if copies_memory(first) && second == 0 => copy_process(call),
        SYS_clone3 if first != 0 && second >= size_of::<CloneArguments>() => {
            // SAFETY: the program has passed that many bytes.
            let [flags, .., stack] = unsafe { (first as *const CloneArguments).read_unaligned() };
            (copies_memory(flags) && stack == 0).then(|| copy_process(call))?
        }
        SYS_setuid
        | SYS_setgid
        | SYS_setreuid
        | SYS_setregid
        | SYS_setresuid
        | SYS_setresgid
        | SYS_setfsuid
        | SYS_setfsgid
        | SYS_setgroups
        | SYS_capset
        | SYS_landlock_restrict_self => credentials(call),
        SYS_chroot | SYS_pivot_root | SYS_setns => surroundings(call),
        SYS_unshare => self::unshare(call, first),
        SYS_prctl => self::prctl(call, first),
        SYS_seccomp if first as c_uint <= SECCOMP_SET_MODE_FILTER => changing(call, Change::Filter),
        _ => None,
    }
}
