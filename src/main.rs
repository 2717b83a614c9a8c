fn main() -> std::process::ExitCode {
    // glibc gives each thread a heap of its own, so the room that the parsed manifests took would never be used again.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    rollcheck::run()
}
