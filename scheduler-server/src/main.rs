fn main() -> std::process::ExitCode {
    scheduler_server::main(scheduler_server::built_in())
}
