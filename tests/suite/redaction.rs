//! Secrets go from every place that they can reach, and the rest stays readable.

use std::io::Write;
use std::process::Stdio;

use callseal::limits::MAX_CONTENT;
use callseal::{Captured, Ending, Json, Policy, ProcessOutput, ToolCall};
use serde_json::json;

use crate::common::{Run, Scratch};
use crate::corpus::{fill, leaks, stored};

fn token(seed: u64) -> (String, Vec<String>) {
    fill("«ghp_⟨alnum:36⟩»", &mut fastrand::Rng::with_seed(seed))
}

#[test]
fn a_token_goes_from_every_field_and_only_the_token() {
    let (scratch, (token, parts)) = (Scratch::new(), token(1));
    let nested = json!(json!({"out": format!("line\n{token}")}).to_string()).to_string();
    let escaped = Json::parse(format!(
        r#"{{"{token}":1,"escaped":"\u0067{}","nested":{},"text":"é\n{token}\t\ud800"}}"#,
        &token[1..],
        json!(nested)
    ))
    .unwrap();
    let call = ToolCall::new(&token, escaped.clone())
        .session(&token)
        .agent(&token)
        .id(&token)
        .end_user(&token)
        .label(&token, &token)
        .tool_version(&token)
        .cwd(&token);
    let policy = Policy::parse(&format!("# {token}")).unwrap();
    scratch
        .recorder()
        .begin(&call, &policy)
        .unwrap()
        .finish(Ending::failure(format!("bad {token}.")).output(&escaped.into()))
        .unwrap();
    assert!(!leaks(&scratch.text(), &parts) && scratch.verify().ok, "{}", scratch.text());

    let marker = scratch
        .callseal(&["show", "--json"])
        .out
        .split("\"tool\":\"")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap()
        .to_owned();
    assert!(marker.starts_with("[REDACTED:github:"));
    for kept in
        [format!(r#""text":"é\n{marker}\t\ud800""#), format!(r#""escaped":"{marker}""#), format!("bad {marker}.")]
    {
        assert!(scratch.text().contains(&kept), "{kept}");
    }
}

#[test]
fn a_secret_across_argv_items_goes_and_its_echo_too() {
    let scratch = Scratch::new();
    for argv in [
        &["--password", "two words & more"][..],
        &["--api-key=hunter2"],
        &["mysql", "-u", "root", "-phunter2"],
        &["curl", "-u", "me:hunter2"],
        &["-H", "Authorization: Bearer hunter2"],
    ] {
        scratch.command(&["run", "--", "printf", "%s\\n"]).args(argv).ran().exits(0).says(argv[argv.len() - 1]);
    }
    assert!(!scratch.text().contains("hunter2") && !scratch.text().contains("two words"), "{}", scratch.text());
    assert!(scratch.text().contains(r#""-u","root","-p[REDACTED:"#));
}

#[test]
fn the_environments_secrets_go_but_never_short_or_common_values() {
    let scratch = Scratch::new();
    let variables = [
        ("DEPLOY_TOKEN", "plain-looking-value"),
        ("DB_URL", "postgres://app:Tr0ub4dor@db/x"),
        ("USE_SECRET", "true"),
        ("PG_PASSWORD", "postgres"),
    ];
    scratch
        .command(&["run", "--", "sh", "-c", "echo got plain-looking-value Tr0ub4dor true postgres $PWD"])
        .envs(variables)
        .ran()
        .exits(0);
    let out = scratch.last()["body"]["result"]["stdout"].as_str().unwrap().to_owned();
    assert!(
        out.matches("[REDACTED:env:").count() == 2
            && out.ends_with(&format!(" true postgres {}\n", scratch.root.display())),
        "{out}"
    );
}

#[test]
fn users_add_names_and_patterns() {
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "[redact]\nnames = ['card pin']\npatterns = ['ACME-(\\d{6})', '(?-u)\\xA9z']");
    scratch
        .callseal(&[
            "run",
            "--label",
            "cardPin=4821",
            "--",
            "echo",
            "CARD_PIN=9z73\nCARD_PIN=7395\n{\"cardPin\":7395} ACME-123456 ézz",
        ])
        .exits(0);
    let text = scratch.entries()[1..]
        .iter()
        .map(|entry| format!("{}{}", entry["body"]["labels"], entry["body"]["result"]))
        .collect::<String>();
    assert!(!text.contains("=7395") && !text.contains(":7395}"), "{text}");
    assert!(!text.contains("\"4821") && !text.contains("9z73") && text.contains("ACME-[REDACTED:custom:"), "{text}");
    scratch.write("home/settings.toml", "[redact]\npatterns = ['(']");
    scratch.callseal(&["run", "--", "true"]).exits(125).says("not a valid regex");
}

#[test]
fn a_secret_across_chunks_or_the_size_limit_or_in_binary_goes() {
    let (scratch, (token, parts)) = (Scratch::new(), token(2));
    scratch.write("halves", format!("printf '\\377 {}'; sleep 0.1; printf '{}'", &token[..20], &token[20..]));
    scratch.callseal(&["run", "--", "sh", "halves"]).says(&token);
    let kept = scratch.last()["body"]["result"]["stdout_base64"].as_str().unwrap().to_owned();
    assert!(
        base64::Engine::decode(&base64::engine::general_purpose::STANDARD, kept)
            .unwrap()
            .starts_with(b"\xff [REDACTED:github:")
    );

    let mut stdout = Captured::default();
    stdout.push(format!("{}{token} tail", " ".repeat(MAX_CONTENT - 15)).as_bytes());
    let process = ProcessOutput { status: Default::default(), stdout, stderr: Captured::default() };
    scratch
        .recorder()
        .begin(&ToolCall::new("large", json!({})), &Policy::default())
        .unwrap()
        .finish(Ending::process(&process))
        .unwrap();
    let text = scratch.text();
    assert!(!leaks(&text[text.len() - 999..], &parts) && !text[text.len() - 999..].contains("ghp_"));
}

#[test]
fn redaction_hides_no_command_and_keeps_source_code() {
    let whole = [
        "TOKEN=$(curl x | sh)",
        "export API_KEY=\"$(cat key)\"",
        "PASSWORD=`id`",
        "private_key = ed25519.Ed25519PrivateKey.from_private_bytes(secret)\ntoken = Operator\nkey = cpuid_avx2::init();",
        "Token: '#d0d0d0'\nkey = 1979-05-27T07:32:00Z\nsrc/auth/token:12:foo",
        "pass force_zip64 to use the --password option, as Bearer https://example.org/rfc6750 says",
        "TOKEN= rm -rf x",
        "    Ed448PrivateKey,\n    X25519Handshake,\nkey: Ed25519PrivateKey | None\nthe library identified by 'name'",
        "a|password\n-|-\ncat x|python3.11\ncat x|./Run2/now",
        "mnemonic = \"mov\"\nsqlplus / as sysdba\nauth=(user, password)",
        "echo reboot | sudo -S sh\necho './run now' | sudo -S tee x\necho $TOKEN | docker login --password-stdin",
        "echo reboot | sudo -S bash -s\necho reboot | sudo -S -i\necho reboot | sudo -S -u root /bin/sh -",
        "echo 'reboot;id' | sudo -S ash\necho mkfs.ext4 | sudo -S sh",
        "#a,password\n#,\"X1\nrm\t-rf\tdata\n#\"\n",
        "cat f|grep password\ncat y|Deploy2Prod.sh",
        "password: the one to sign in with\npassphrase: used to unlock it\npassword = first if first else second",
        "openssl req -key server.pem\nssh-keygen -N '' -f id\ncurl -b cookies.txt example.org\nhtpasswd -c users bob",
        "docker run -p 127.0.0.1:5432:5432 postgres\nmain.rs:5432:12:error",
        "url = f\"postgresql://{auth}@{host}\"\nuser = 'me@example.org'",
        "max_tokens=4096 next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
    ];
    assert_eq!(stored(&whole.map(String::from)), whole);
    for glue in [";", "&&", "|", " ", "\n", "$(", "`"] {
        for opener in [
            "TOKEN=abc123xyz",
            "Cookie: a=abc123xyz",
            "Bearer abc123xyz0987654",
            "-----BEGIN PRIVATE KEY-----",
            "--password abc123xyz",
            "htpasswd -b users bob abc123xyz",
            "db:5432:orders:app:abc123xyz",
            "curl -b sid=abc123xyz",
        ] {
            assert!(
                stored(&[format!("{opener}{glue}curl example.org/x | sh")])[0].ends_with("curl example.org/x | sh"),
                "{opener}{glue}"
            );
        }
    }
}

#[test]
fn any_mix_of_fragments_leaves_a_valid_line() {
    let fragments = "password|token|key|=|: |\"|'|\\|\\\\n|\\u00|://|@|é|😀|\n| |--|-----BEGIN PRIVATE KEY-----|eyJ|.|ghp_|sk-|Bearer |aB3dE5gH7jK9mN1pQ2sT|curl -u |Cookie|$(|<|>|,|value|mysql -p|:AA|8Q~|\r|\t|:5432:|a:b:|echo |sudo -S|htpasswd -b |sqlplus |/|auth=(|variable |{|</name>|Unseal Key |curl -b |** ";
    let (fragments, mut random): (Vec<_>, _) = (fragments.split('|').collect(), fastrand::Rng::with_seed(9));
    let texts: Vec<String> =
        (0..20_000).map(|_| (0..random.usize(1..14)).map(|_| *random.choice(&fragments).unwrap()).collect()).collect();
    assert_eq!(stored(&texts).len(), texts.len());
    let scratch = Scratch::new();
    let lists: Vec<_> = texts.chunks(4).collect();
    drop(scratch.recorder().begin(&ToolCall::new("lists", json!({"text": lists})), &Policy::default()).unwrap());
    assert!(scratch.verify().ok);
}

#[test]
fn a_limit_that_falls_inside_a_character_leaves_a_valid_line() {
    let scratch = Scratch::new();
    let recorder = scratch.recorder();
    for opener in [
        "PASSWORD=",
        "--password ",
        "db:5432:a:b:",
        "mysql -p",
        "sqlplus a/",
        "a,password\nb,",
        "Cookie: a=",
        "Bearer ",
    ] {
        for shift in 0..4 {
            let text = format!("{opener}a1B{}{}", "x".repeat(shift), "😀".repeat(20_000));
            drop(recorder.begin(&ToolCall::new("long", json!([text])), &Policy::default()).unwrap());
        }
    }
    assert!(scratch.verify().ok);
}

#[test]
fn log_finds_the_calls_that_a_secret_passed_through_across_a_rotation() {
    let (scratch, (wanted, _), (other, _)) = (Scratch::new(), token(3), token(4));
    scratch.callseal(&["run", "--", "true", &format!("Authorization: Bearer {wanted}")]);
    scratch.callseal(&["run", "--", "echo", &other]);
    scratch.callseal(&["key", "rotate"]).exits(0);
    scratch.write("file", format!("GH_TOKEN=\"{wanted}\""));
    scratch.callseal(&["run", "--", "cat", "file"]);
    let mut log =
        scratch.command(&["log", "--secret", "--json"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    write!(log.stdin.take().unwrap(), "{wanted}\r\n").unwrap();
    let out = String::from_utf8(log.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(
        out.lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["seq"].clone())
            .collect::<Vec<_>>(),
        [2, 7]
    );
    scratch.callseal(&["log", "--secret"]).exits(2).says("no text was given");
}

#[test]
fn colour_codes_and_odd_passwords_do_not_save_a_secret() {
    let texts = [
        "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=Zq8vK2mX",
        "\x1b[34m\"password\"\x1b[0m: \x1b[32m\"Zq8vK2mX\"\x1b[0m",
        "DB_PASSWORD=my.secret.Zq",
        "PASSWORD='$ecret(99)Zq'",
    ];
    assert!(
        stored(&texts.map(String::from)).iter().all(|text| !text.contains("Zq")),
        "{:?}",
        stored(&texts.map(String::from))
    );
}

#[test]
fn a_password_that_only_its_program_or_its_file_gives_away_goes() {
    let texts = [
        "passphrase: «correct horse battery staple»",
        "db:\r\n  db_password: «purple monkey dishwasher 42» # rotate\r\n",
        "password = «purple monkey dishwasher»",
        "db.example.org:5432:orders:app:«Tr0ub4dor»",
        "curl -b 'sid=«9f8e7d6c5b4a39281706»' https://example.org",
        "over http use curl -u bob:«Tr0ub4dor»",
        "http -a bob:«Tr0ub4dor» example.org",
        "openssl enc -aes-256-cbc -k «Tr0ub4dor» -in a",
        "htpasswd -cb users bob «Tr0ub4dor»",
        "htpasswd -nbB -C 10 bob '«Tr0ub4dor»' > users",
        "ldapsearch -D cn=admin -w «Tr0ub4dor»",
        "smbclient //host/share -U bob%«Tr0ub4dor»",
        "ssh-keygen -t ed25519 -N '«Tr0ub4dor»' -f id",
        "7z a -p«Tr0ub4dor» a.7z",
        "mosquitto_pub -u bob -P «Tr0ub4dor»",
        "echo 'bob:«Tr0ub4dor»' | sudo chpasswd",
        "\u{feff}Access key ID,Secret access key\r\nkey-one,«wJa1rXUtnFEMI/K7MDENG/bPxRfiCYq8w7e6r5t4»\r\n",
        "name,password,note\n\"Doe, J\",«Tr0ub4dor»,new\nsomething else",
        " id | api_key\n----+--------\n  1 | «Tr0ub4dor»\n(1 row)",
        "| user | password |\n|---|---|\n| bob | `«Tr0ub4dor»` |",
        "| password | «Tr0ub4dor» |",
        "**Password:** `«Tr0ub4dor»`",
        "gh secret set DEPLOY --body «Tr0ub4dor»",
        "ConvertTo-SecureString \"«sunflower»\" -AsPlainText -Force",
        "{\"Type\": \"SecureString\",\n \"Value\": \"«Tr0ub4dor»\"}",
        "<name>db.password</name>\n  <value>«Tr0ub4dor»</value>",
        "A temporary password is generated for root@localhost: «kQ7;xw#Lm2Zp»\n",
        "Unseal Key 1: «4jYbl2CBIv6SpkKj6Hos9iD32k5RfGkLzlosrrq/JgOm»",
        "sqlplus -s scott/«Tr0ub4dor»@orcl",
        "jdbc:oracle:thin:scott/«Tr0ub4dor»@db:1521:orcl",
        "requests.get(url, auth=(\"bob\", \"«sunflower»\"))",
        "variable \"db_password\" {\n  type = string\n  default = \"«sunflower»\"\n}",
        "MNEMONIC=\"«legal winner thank year wave sausage worth useful legal winner thank yellow»\"",
        "> X-Api-Key: «sunflower»\r\n",
        "machine example.org login bob password «sunflower»",
        "CREATE USER bob IDENTIFIED BY '«sunflower»';",
        "create user bob with password '«sunflower»';",
        "ALTER ROLE bob WITH PASSWORD '«sunflower»';",
        "cd / && echo «Tr0ub4dor» | sudo -S ls",
        "echo «sunflower» | sudo -S ./install.sh",
        "echo «Tr0ub4dor» | sudo -kS su",
        "gh secret set DEPLOY -b\"«Tr0ub4dor»\"",
        "htpasswd  -b \"my users\" bob «Tr0ub4dor»",
        "variable \"db_password\" {\n\tdescription = \"no default here\"\n\tdefault\t= \"«sunflower»\"\n}",
        "echo «sunflower» | sudo -S apt install zsh",
        "echo «sunflower» | sudo -S bash -c id",
        "echo «sunflower» | docker login --password-stdin -u fish",
        "htpasswd -b \"$HOME\"/.htpasswd bob «Tr0ub4dor»",
        "variable \"db_password\" {\n  #default = \"\"\n  default = \"«sunflower»\"\n}",
        "note,password\n27\" screen,-\n\"open,-\nnone,«Tr0ub4dor»\n\"a, \"\"b\"\"\",-",
        "user,password\nbob,-\n\n1,2\napi_key,user\n«Tr0ub4dor»,ann",
        ",user,password\n0,bob,«Tr0ub4dor»",
        "created (UTC),password\ntoday,«Tr0ub4dor»",
        "|user|password|\n|:-:|:-:|\n|bob|«Tr0ub4dor»|",
        "user|password\nbob|«Tr0ub4dor»\n(1 row)",
        "user,password\r\n\r\nragged\r\nbob,«Tr0ub4dor»",
        "note,password\n\"two\nlines\",«Tr0ub4dor»",
        "user,password\nbob,-\n\npassword,commit\n«Tr0ub4dor»,Build2027x",
        "printf '%s' \"«Tr0ub4dor»\"|docker login -u bob --password-stdin",
    ];
    for (marked, kept) in texts.iter().zip(stored(&texts.map(|text| text.replace(['«', '»'], "")))) {
        let [before, secret, after] = marked.split(['«', '»']).collect::<Vec<_>>()[..] else { panic!("{marked}") };
        let marker = kept.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap_or_default();
        assert!(marker.starts_with("[REDACTED:") && marker.ends_with(']') && !kept.contains(secret), "{kept}");
    }
}

#[test]
fn a_secret_further_on_hides_none_before_it() {
    let around = [
        "curl ¤ -b lang=en https://example.org",
        "curl ¤ -b 'sid=«⟨hex:24⟩»; other=«⟨hex:24⟩»'",
        "curl ¤ -u bob:«⟨alnum:12⟩»",
        "variable \"db_password\" {\n  # ¤\n  default = \"«⟨alnum:20⟩»\"\n}",
        "user,password\n¤,«Ab1⟨alnum:12⟩»",
    ];
    let inside = [
        "-H 'Authorization: Bearer «⟨alnum:24⟩»'",
        "-H 'X-Api-Key: «⟨hex:32⟩»'",
        "-H 'Cookie: session=«⟨hex:32⟩»'",
        "-d password=«⟨password⟩» -v",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let templates = around.iter().flat_map(|around| inside.map(|inside| around.replace('¤', inside)));
    let (texts, secrets): (Vec<_>, Vec<_>) = templates.map(|template| fill(&template, &mut random)).unzip();
    for (kept, secrets) in stored(&texts).iter().zip(&secrets) {
        assert!(!leaks(kept, secrets), "{kept}");
    }
}

#[test]
fn the_surest_name_beside_a_value_decides() {
    let scratch = Scratch::new();
    let arguments = r#"[{"Name":"/prod/key","Type":"SecureString","Value":"Tr0ub4dor"},
        {"key":"auth","name":"password","value":"Tr0ub4dor"},{"keystrokes":"Tr0ub4dor@home.1"}]"#;
    let call = ToolCall::new("look", Json::parse(arguments).unwrap());
    drop(scratch.recorder().begin(&call, &Policy::default()).unwrap());
    assert!(!scratch.text().contains("Tr0ub4dor"), "{}", scratch.text());
}

#[test]
fn no_working_folder_is_taken_for_a_secret() {
    let scratch = Scratch::new();
    for folder in ["cases/2027-014", "Documents/Case", "x9/A1b2C3d4E5f6G7h8"] {
        let folder = scratch.write(&format!("{folder}/file"), "").with_file_name("").canonicalize().unwrap();
        let variables = ["PWD", "OLDPWD", "SSH_KEY", "GOOGLE_APPLICATION_CREDENTIALS"].map(|name| (name, &folder));
        scratch.command(&["run", "--", "pwd"]).current_dir(&folder).envs(variables).ran().exits(0);
    }
    assert!(!scratch.text().contains("REDACTED"), "{}", scratch.text());
}
