use crate::harness::{Folder, Server};

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut folder = Folder::new()
        .with("scheduler.toml", "\u{feff}TimeZone = \"Asia/Tokyo\"\r\nmax-running = 5\r\n");
    for (variable, flag, expected) in
        [(false, false, "Asia/Tokyo"), (true, false, "Europe/Paris"), (true, true, "Africa/Cairo")]
    {
        let server = folder.start_with(|command| {
            command.envs(variable.then_some(("SCHEDULER_TIMEZONE", "Europe/Paris")));
            command.args(flag.then_some("--timezone=Africa/Cairo"));
        });
        assert_eq!(server.client.get_status().await.unwrap().timezone.name(), expected);
        folder = server.kill();
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (toml, cause) in [
        (
            "max_runing = 5",
            "scheduler.toml: unknown setting `max_runing`; did you mean `max_running`?",
        ),
        ("stop_grace = 5", "a number and a unit"),
        ("\ntimezone = Asia/Tokyo", "line 2"),
        ("tls_cert = 'x'", "give both"),
    ] {
        let refusal = Folder::new().with("scheduler.toml", toml).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_second_server_is_kept_out_of_the_folder() {
    assert!(Server::start().folder.refusal().contains("another server is using"));
}

#[test]
fn a_damaged_database_is_named_and_left_alone() {
    let folder = Folder::new().with("scheduler.db", "not a database ".repeat(100));
    assert!(folder.refusal().contains("scheduler.db: file is not a database"));
    assert_eq!(folder.read("scheduler.db"), "not a database ".repeat(100));
}
