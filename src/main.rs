fn main() -> std::process::ExitCode {
    rollcheck::run()
}
