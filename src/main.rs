//! The binary: a plugin when Terraform starts it, and two commands when a person does.

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use eksspot::connector::Live;
use eksspot::{cli, plugin, provider};
use tokio::runtime::{Builder, Runtime};

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    use_built_in_name_services();
    if std::env::args_os().len() > 1 || !plugin::started_by_cli() {
        return cli::run(runtime);
    }
    if let Err(error) = serve() {
        // The CLI shows the first line of standard output when it is not a handshake.
        println!("{} {} cannot start: {error}", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// A static glibc would load whatever modules the host's nsswitch.conf names, and may crash in them.
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code)]
fn use_built_in_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both strings are static and end in NUL, and no other thread exists yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

fn runtime() -> std::io::Result<Runtime> {
    // The CLI runs ten operations at once, and they mostly wait.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    Builder::new_multi_thread().worker_threads(threads).thread_stack_size(8 << 20).enable_all().build()
}

fn serve() -> Result<(), Box<dyn Error>> {
    let runtime = runtime()?;
    let result = runtime.block_on(plugin::serve(provider::plugin(Arc::new(Live))));
    runtime.shutdown_background();
    result
}
