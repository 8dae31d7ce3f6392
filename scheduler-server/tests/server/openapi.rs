use serde_json::Value;

use crate::harness::Server;

/// Update the snapshot with `INSTA_UPDATE=always cargo test`.
#[tokio::test]
async fn the_document_changes_only_on_purpose_and_has_every_schema_that_it_names() {
    let server = Server::start();
    let (_, document) = server.call("GET /api/openapi.json", "").await;
    let file_schema: Value =
        serde_json::from_str(&server.folder.read("schedules.schema.json")).unwrap();
    for document in [&document, &file_schema] {
        for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
            let pointer = reference.split('"').next().unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer}");
        }
    }
    insta::assert_snapshot!("document", format!("{document:#}"));
}

#[tokio::test]
async fn the_page_loads_nothing_from_elsewhere() {
    let server = Server::start();
    assert!(!server.open_page("/docs").await.contains("://"));
    assert!(
        server
            .open_page("/docs/swagger-initializer.js")
            .await
            .contains(r#""validatorUrl": "none""#)
    );
    assert!(server.open_page("/docs/swagger-ui-bundle.js").await.len() > 100_000);
}
