//! `schedules.json`, as the server writes it and as people edit it.

use std::fs;

use scheduler_core::model::{FileProblem, FileStatus};
use serde_json::{Value, json};

use crate::harness::{Folder, Server, definition, eventually};

const FILE: &str = "schedules.json";

fn noop(name: &str) -> Value {
    json!({"name": name, "kind": "noop"})
}

impl Server {
    /// The file, once it has caught up with this edit of the API.
    async fn file_at(&self, revision: u64) -> Value {
        let read = async || {
            serde_json::from_str::<Value>(&self.folder.read(FILE))
                .ok()
                .filter(|file| file["revision"] == revision)
        };
        eventually(read).await
    }

    /// Saves as careful editors do.
    fn save(&self, contents: impl ToString) {
        fs::write(self.folder.path("saving"), contents.to_string()).unwrap();
        fs::rename(self.folder.path("saving"), self.folder.path(FILE)).unwrap();
    }

    async fn file_status(&self, wanted: impl Fn(&FileStatus) -> bool) -> FileStatus {
        self.until(async |server| {
            Some(server.client.get_status().await.unwrap().file).filter(&wanted)
        })
        .await
    }

    async fn until_names(&self, names: &[&str]) {
        self.until(async |server| (server.names().await == names).then_some(())).await;
    }

    fn backups(&self, label: &str) -> String {
        let files =
            fs::read_dir(self.folder.path("backups")).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.to_str().unwrap().contains(label))
            .map(|path| fs::read_to_string(path).unwrap())
            .collect()
    }
}

#[tokio::test]
async fn the_file_alone_in_an_empty_folder_brings_every_schedule_back() {
    let server = Server::start();
    let triggers = json!([{"type": "interval", "every": "1h", "between": ["08:00", "20:00"]}]);
    let added = server.add(json!({"name": "b", "triggers": triggers, "abort_after": "10m"})).await;
    server.add(noop("A")).await;
    let file = server.file_at(2).await;
    assert_eq!((&file["version"], &file["tasks"][0]["name"]), (&json!(1), &json!("A")));
    assert!(file["tasks"][1].get("status").is_none());

    let text = server.folder.read(FILE);
    let other = Folder::new().with(FILE, &text).start();
    assert_eq!(other.client.get_task("b").await.unwrap().definition, added.definition);
    assert_eq!(other.folder.read(FILE), text);
    other.add(noop("c")).await;
    other.file_at(3).await;
}

#[tokio::test]
async fn a_hand_edit_is_merged_and_what_it_displaces_is_backed_up() {
    let server = Server::start();
    server.add(json!({"name": "changed", "description": "the old text"})).await;
    server.add(noop("removed")).await;
    server.file_at(2).await;
    server.save(json!({"version": 1, "revision": 2, "tasks": [noop("added"), noop("changed")]}));
    server.until_names(&["added", "changed"]).await;
    assert_eq!(server.client.get_task("changed").await.unwrap().definition.description, "");
    assert!(
        server.backups("replaced").contains("the old text")
            && server.backups("replaced").contains("\"removed\"")
    );
    eventually(async || server.folder.read(FILE).contains("timezone").then_some(())).await;
}

#[tokio::test]
async fn a_stale_editor_never_undoes_the_api() {
    let server = Server::start();
    let tasks = ["deleted", "edited", "mine", "renamed"].map(|name| definition(noop(name)));
    server.client.update_task_list(tasks.into(), false).await.unwrap();
    let mut open_in_editor = server.file_at(1).await;

    server.client.delete_task("deleted", false).await.unwrap();
    server
        .client
        .update_task("edited", &definition(json!({"name": "edited", "description": "api"})), None)
        .await
        .unwrap();
    server.client.update_task("renamed", &definition(noop("with a new name")), None).await.unwrap();
    server.add(noop("new")).await;
    server.file_at(5).await;
    open_in_editor["tasks"][1]["description"] = json!("overruled text");
    open_in_editor["tasks"][2]["description"] = json!("by hand");
    server.save(open_in_editor);

    assert_eq!(server.file_status(|status| !status.conflicts.is_empty()).await.conflicts.len(), 5);
    assert_eq!(server.names().await, ["edited", "mine", "new", "with a new name"]);
    let file = server.file_at(5).await;
    assert_eq!(
        (&file["tasks"][0]["description"], &file["tasks"][1]["description"]),
        (&json!("api"), &json!("by hand"))
    );
    assert!(server.backups("overruled").contains("overruled text"));
}

#[tokio::test]
async fn an_unusable_file_changes_nothing_names_its_line_and_is_never_overwritten() {
    let mut server = Server::start();
    server.add(noop("kept")).await;
    server.file_at(1).await;
    let bad_cron = "{\"tasks\": [\n{\"name\": \"a\", \"kind\": \"noop\"},\n{\"name\": \"b\", \"kind\": \"noop\",\n\"triggers\": [{\"type\": \"cron\",\n\"expression\": \"61 * * * *\"}]}]}";
    for (text, line, cause) in [
        ("", None, "empty"),
        ("{\n\"tasks\": [\n{},\n]}", Some(4), "trailing comma"),
        ("{\n// mine\n\"tasks\": []}", Some(2), "no comments"),
        ("{}", Some(1), "tasks: this field is required"),
        ("{\"version\": 2, \"pipelines\": []}", Some(1), "reads format 1, not 2"),
        (bad_cron, Some(5), "tasks[1].triggers[0].expression: minute: `61`"),
    ] {
        server.save(text);
        let matches = |problem: &FileProblem| problem.line == line && problem.cause.contains(cause);
        server.file_status(|status| status.problem.as_ref().is_some_and(matches)).await;
        assert_eq!(server.names().await, ["kept"]);
        assert_eq!(server.client.keep_alive(None).await.unwrap().status, "ok");
    }
    server.add(noop("meanwhile")).await;
    server = server.kill().start();
    assert_eq!(server.names().await, ["kept", "meanwhile"]);
    server.file_status(|status| status.problem.is_some()).await;
    assert_eq!(server.folder.read(FILE), bad_cron);

    server.save(bad_cron.replace("61", "1"));
    server.until_names(&["a", "b", "meanwhile"]).await;
    server.file_status(|status| status.problem.is_none()).await;
}

#[tokio::test]
async fn a_vanished_file_deletes_nothing_and_comes_back_with_the_next_edit() {
    let server = Server::start();
    server.add(noop("kept")).await;
    server.file_at(1).await;
    fs::remove_file(server.folder.path(FILE)).unwrap();
    server
        .file_status(|status| {
            status.problem.as_ref().is_some_and(|problem| problem.cause.contains("missing"))
        })
        .await;
    server.add(noop("next")).await;
    assert_eq!(server.file_at(2).await["tasks"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn with_no_good_copy_an_invalid_file_stops_the_start() {
    let folder = Folder::new().with(FILE, "{\"tasks\": [\n{\"name\": \"a\", \"kind\": \"nop\"}]}");
    for _ in 0..2 {
        assert!(
            folder.refusal().contains("schedules.json: line 2: tasks[0].kind: unknown kind `nop`")
        );
    }
}

#[tokio::test]
async fn after_a_crash_both_an_unwritten_api_edit_and_a_later_hand_edit_hold() {
    let server = Server::start();
    server.add(noop("old")).await;
    let mut file = server.file_at(1).await;
    server.add(noop("acknowledged")).await;
    file["tasks"] = json!([noop("by hand")]);
    let server = server.kill().with(FILE, file.to_string()).start();
    assert_eq!(server.names().await, ["acknowledged", "by hand"]);
}

#[tokio::test]
async fn a_file_as_windows_saves_and_people_type_it_reads_like_a_clean_one() {
    let typed = "\u{feff}{\r\n\"tasks\": [{\"name\": \" café \", \"kind\": \"NoOp\", \"timezone\": \"europe/berlin\", \"missed\": \"Run All\", \"params\": null,\r\n\
                 \"triggers\": [{\"type\": \"Interval\", \"every\": \"60 Minutes\", \"days\": [\"Monday\"], \"between\": [\"8am\", \" 20:00\"]}]}]}\r\n";
    let clean = definition(
        json!({"name": "café", "timezone": "Europe/Berlin", "missed": "run_all",
        "triggers": [{"type": "interval", "every": "1h", "days": ["mon"], "between": ["08:00", "20:00"]}]}),
    );
    for bytes in
        [typed.as_bytes().to_vec(), typed.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let server = Folder::new().with(FILE, bytes).start();
        assert_eq!(server.client.get_task("café").await.unwrap().definition, clean);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_linked_file_stays_a_link() {
    let folder = Folder::new().with("in-git.json", r#"{"tasks": []}"#);
    std::os::unix::fs::symlink("in-git.json", folder.path(FILE)).unwrap();
    let server = folder.start();
    server.add(noop("added")).await;
    server.file_at(1).await;
    assert!(server.folder.read("in-git.json").contains("added"));
}
