//! Puts the proxy in front of the servers in an MCP client's settings, and takes it out again.

use jsonc_parser::cst::{CstObject, CstObjectProp};

use super::SettingsFile;
use super::settings_file::is_callseal;
use crate::Error;

/// Wraps each server that is started by a command in `proxy`. Returns the names of those that it cannot wrap.
pub fn wrap_servers(file: &SettingsFile, proxy: &[String]) -> Result<Vec<String>, Error> {
    let (servers, mut passed_over) = (servers(file)?, Vec::new());
    if servers.iter().all(|(_, server)| command_of(server).is_none()) {
        return Err(file.fault(
            "no server in it has a `command` with `args` that are all text; for a URL, see `callseal mcp --upstream`",
        ));
    }
    for (name, server) in servers {
        match command_of(&server) {
            Some(words) => set_command(&server, &words, &[proxy, &["--".to_owned()], unwrapped(&words)].concat()),
            None => passed_over.push(name),
        }
    }
    Ok(passed_over)
}

/// Gives each wrapped server its own command back.
pub fn unwrap_servers(file: &SettingsFile) -> Result<(), Error> {
    for (_, server) in servers(file)? {
        command_of(&server).inspect(|words| set_command(&server, words, unwrapped(words)));
    }
    Ok(())
}

fn servers(file: &SettingsFile) -> Result<Vec<(String, CstObject)>, Error> {
    let objects = |parent: &CstObject| {
        let named = |member: CstObjectProp| Some((member.decoded_name()?, member.object_value()?));
        parent.properties().into_iter().filter_map(named).collect::<Vec<_>>()
    };
    // Claude Code keeps a list for each project as well.
    let projects =
        file.root().and_then(|root| root.object_value("projects")).map(|all| objects(&all)).unwrap_or_default();
    let holders = file.root().into_iter().chain(projects.into_iter().map(|(_, project)| project));
    let lists =
        holders.flat_map(|holder| ["mcpServers", "servers", "context_servers"].map(|name| holder.object_value(name)));
    let servers: Vec<_> = lists.flatten().flat_map(|list| objects(&list)).collect();
    if servers.is_empty() {
        Err(file.fault("it is absent, or lists no server under `mcpServers` or `servers`; check the path"))
    } else {
        Ok(servers)
    }
}

fn command_of(server: &CstObject) -> Option<Vec<String>> {
    let mut server = server.to_serde_value()?;
    let arguments: Option<Vec<String>> = serde_json::from_value(server["args"].take()).ok()?;
    Some([server["command"].as_str()?.to_owned()].into_iter().chain(arguments.unwrap_or_default()).collect())
}

fn unwrapped(words: &[String]) -> &[String] {
    let is_proxy = is_callseal(&words[0]) && words.iter().any(|word| word == "mcp");
    let dashes = words.iter().position(|word| word == "--").filter(|dashes| is_proxy && dashes + 1 < words.len());
    &words[dashes.map_or(0, |dashes| dashes + 1)..]
}

fn set_command(server: &CstObject, old: &[String], new: &[String]) {
    let Some(command) = server.get("command").filter(|_| old != new) else { return };
    command.set_value((&new[0]).into());
    match server.get("args") {
        Some(arguments) => arguments.set_value(new[1..].to_vec().into()),
        None => drop(server.insert(command.property_index() + 1, "args", new[1..].to_vec().into())),
    }
}
