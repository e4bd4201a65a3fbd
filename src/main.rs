use std::process::ExitCode;

/// On Linux it also replaces `malloc`, which librdkafka calls for every record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    streameval::cli::main()
}
