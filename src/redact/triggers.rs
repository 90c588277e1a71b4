//! The short sequences at which a secret may start, and what to try at each.
//!
//! The index is built at compile time. A hook lives for milliseconds, and building an automaton or
//! compiling regexes would take a good part of them.

/// The characters of a token after its prefix.
#[derive(Clone, Copy)]
pub(super) enum Alphabet {
    Alphanumeric,
    /// Base64 for URLs.
    UrlSafe,
    /// The same, with dots.
    Dotted,
    Base64,
    Hex,
    Capitals,
}

impl Alphabet {
    pub fn has(self, byte: u8) -> bool {
        match self {
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::UrlSafe => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'),
            Self::Dotted => byte == b'.' || Self::UrlSafe.has(byte),
            Self::Base64 => matches!(byte, b'+' | b'/' | b'=') || Self::UrlSafe.has(byte),
            Self::Hex => byte.is_ascii_hexdigit(),
            Self::Capitals => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A provider's token: its kind, alphabet, and least length after the prefix.
    Token(&'static str, Alphabet, usize),
    /// A URL whose last part is the secret.
    Webhook(&'static str),
    /// Part of a name that may stand for a secret, in any letter case.
    Name,
    Url,
    PrivateKey,
    Jwt,
    Discord,
    /// A mark inside a token, with the characters of the token before it and after it.
    Infix(&'static str, Alphabet, [usize; 2], Alphabet, [usize; 2]),
    /// A program, and the flags after which it takes a password.
    Program(&'static [(&'static str, Takes)]),
    /// Says that a password comes through a pipe.
    Piped,
    Htpasswd,
    PgPass,
    /// `user/password@database` follows.
    Oracle,
    /// A program prints a secret after the next colon.
    Announced,
}

use Alphabet::{Alphanumeric, Base64, Capitals, Dotted, Hex, UrlSafe};
use Shape::{
    Announced, Discord, Htpasswd, Infix, Jwt, Name, Oracle, PgPass, Piped, PrivateKey, Program, Token, Url, Webhook,
};

use super::commands::Takes::{self, Apart, Attached, Cookies, Either, Login};

const LOGIN: Takes = Login(b':');

/// Each shape with the texts, between commas, that announce it. Prefixes are the providers' published ones.
const SHAPES: &[(&str, Shape)] = &[
    ("AKIA,ASIA,ABIA,ACCA", Token("aws", Capitals, 16)),
    ("ABSK,IQoJ,FwoG", Token("aws", Base64, 80)),
    ("AIza", Token("google", UrlSafe, 30)),
    ("ya29.", Token("google", Dotted, 20)),
    ("GOCSPX-,1//0", Token("google", UrlSafe, 20)),
    ("8Q~,7Q~", Infix("azure", Dotted, [3, 3], Dotted, [28, 40])),
    ("dop_v1_,doo_v1_,dor_v1_", Token("digitalocean", Hex, 40)),
    ("LTAI", Token("alibaba", Alphanumeric, 12)),
    ("AKID", Token("tencent", Alphanumeric, 28)),
    ("HRKU-", Token("heroku", UrlSafe, 30)),
    ("fo1_,fm1r_,fm2_", Token("fly", Base64, 40)),
    ("nfp_,nfc_", Token("netlify", Alphanumeric, 30)),
    ("vcp_,vck_", Token("vercel", Alphanumeric, 24)),
    ("rnd_", Token("render", Alphanumeric, 24)),
    ("sbp_,sb_secret_", Token("supabase", UrlSafe, 22)),
    ("pscale_tkn_,pscale_pw_,pscale_oauth_", Token("planetscale", Dotted, 30)),
    ("npg_,napi_", Token("neon", Alphanumeric, 12)),
    ("AVNS_", Token("aiven", UrlSafe, 15)),
    ("dapi", Token("databricks", Hex, 32)),
    ("hvs.,hvb.,hvr.", Token("vault", UrlSafe, 20)),
    (".atlasv1.", Infix("terraform", Alphanumeric, [14, 14], UrlSafe, [40, 120])),
    ("pul-", Token("pulumi", Hex, 40)),
    ("dp.pt.,dp.st.,dp.sa.,dp.ct.", Token("doppler", Dotted, 40)),
    ("ops_eyJ", Token("1password", Base64, 40)),
    ("tskey-", Token("tailscale", UrlSafe, 20)),
    ("AGE-SECRET-KEY-1", Token("age", Capitals, 50)),
    ("ghp_,gho_,ghu_,ghs_,ghr_", Token("github", Alphanumeric, 20)),
    ("github_pat_", Token("github", UrlSafe, 22)),
    ("glpat-,gldt-,glrt-,glptt-,glcbt-,gloas-,GR1348941", Token("gitlab", Dotted, 20)),
    ("ATATT,ATCTT,ATBB", Token("atlassian", Base64, 24)),
    ("CCIPAT_", Token("circleci", UrlSafe, 40)),
    ("bkua_", Token("buildkite", Alphanumeric, 40)),
    ("squ_,sqp_,sqa_", Token("sonar", Hex, 40)),
    ("npm_", Token("npm", Alphanumeric, 30)),
    ("pypi-", Token("pypi", UrlSafe, 50)),
    ("rubygems_", Token("rubygems", Hex, 40)),
    ("cio", Token("crates_io", Alphanumeric, 32)),
    ("oy2", Token("nuget", Alphanumeric, 43)),
    ("dckr_pat_,dckr_oat_", Token("docker", UrlSafe, 20)),
    ("AKCp,cmVmdGtu", Token("jfrog", Alphanumeric, 50)),
    ("sk-ant-", Token("anthropic", UrlSafe, 20)),
    ("sk-or-", Token("openrouter", UrlSafe, 30)),
    ("sk-lf-", Token("langfuse", UrlSafe, 20)),
    ("sk-proj-,sk-svcacct-,sk-admin-,sk-", Token("openai", UrlSafe, 20)),
    ("hf_", Token("huggingface", Alphanumeric, 30)),
    ("gsk_", Token("groq", Alphanumeric, 40)),
    ("xai-", Token("xai", Alphanumeric, 40)),
    ("pplx-", Token("perplexity", Alphanumeric, 40)),
    ("r8_", Token("replicate", Alphanumeric, 30)),
    ("nvapi-", Token("nvidia", UrlSafe, 40)),
    ("fw_", Token("fireworks", Alphanumeric, 22)),
    ("csk-", Token("cerebras", Alphanumeric, 40)),
    ("pcsk_", Token("pinecone", UrlSafe, 40)),
    ("lsv2_", Token("langsmith", UrlSafe, 32)),
    ("tvly-", Token("tavily", UrlSafe, 30)),
    ("xoxb-,xoxp-,xoxa-,xoxr-,xoxs-,xoxc-,xoxe-,xoxe.,xapp-", Token("slack", Dotted, 12)),
    ("hooks.slack.com/,/services/T", Webhook("slack")),
    ("/api/webhooks/", Webhook("discord")),
    (".G,.X,.Y", Discord),
    (":AA", Infix("telegram", Hex, [8, 10], UrlSafe, [30, 40])),
    ("SK", Token("twilio", Hex, 32)),
    ("SG.", Token("sendgrid", Dotted, 50)),
    ("key-", Token("mailgun", Alphanumeric, 32)),
    ("-us", Infix("mailchimp", Hex, [32, 32], Hex, [1, 2])),
    ("xkeysib-", Token("brevo", UrlSafe, 60)),
    ("re_", Token("resend", UrlSafe, 30)),
    ("sk_live_,sk_test_,rk_live_,rk_test_,whsec_", Token("stripe", Base64, 16)),
    ("sq0atp-,sq0csp-", Token("square", UrlSafe, 22)),
    ("EAA", Token("square_or_meta", UrlSafe, 56)),
    ("access_token$production$,access_token$sandbox$", Infix("braintree", Hex, [0, 0], Alphanumeric, [16, 16])),
    ("shpat_,shpss_,shpca_,shppa_", Token("shopify", Hex, 32)),
    ("sntrys_,sntryu_", Token("sentry", Base64, 40)),
    ("glsa_,glc_", Token("grafana", Base64, 32)),
    ("NRAK-,NRII-", Token("new_relic", UrlSafe, 27)),
    ("dt0c01.", Token("dynatrace", Dotted, 60)),
    ("phx_", Token("posthog", Alphanumeric, 40)),
    ("PMAK-", Token("postman", UrlSafe, 50)),
    ("lin_api_,lin_oauth_", Token("linear", Alphanumeric, 32)),
    ("ntn_,secret_", Token("notion", Alphanumeric, 40)),
    ("figd_", Token("figma", UrlSafe, 36)),
    ("pat-na1-,pat-eu1-", Token("hubspot", UrlSafe, 32)),
    ("sk.eyJ", Token("mapbox", Dotted, 40)),
    ("sl.", Token("dropbox", Dotted, 120)),
    ("pat", Token("airtable", Dotted, 79)),
    ("CFPAT-", Token("contentful", UrlSafe, 40)),
    ("sk_", Token("api_key", Alphanumeric, 32)),
    ("eyJ", Jwt),
    ("PRIVATE KEY-----,PRIVATE KEY BLOCK-----,Private-Lines:", PrivateKey),
    (
        "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS,LS0tLS1CRUdJTiBQUklWQVRF,LS0tLS1CRUdJTiBFQyBQUklWQVRF,LS0tLS1CRUdJTiBPUEVOU1NI",
        Token("private_key", Base64, 30),
    ),
    ("://,@tcp(", Url),
    (
        "pass,pwd,_pw,psk,secret,token,key,auth,cookie,credential,bearer,sig,jwt,_pat,sessionid,identified by,securestring,mnemonic",
        Name,
    ),
    ("curl", Program(&[("-u", LOGIN), ("--user", LOGIN), ("-U", LOGIN), ("--proxy-user", LOGIN), ("-b", Cookies)])),
    ("http ", Program(&[("-a", LOGIN)])),
    ("smbclient", Program(&[("-U", Login(b'%'))])),
    ("mysql,mariadb,7z ", Program(&[("-p", Attached)])),
    ("sshpass,mongo, login ", Program(&[("-p", Either)])),
    ("redis-cli", Program(&[("-a", Either)])),
    ("sqlcmd,zip,mosquitto_", Program(&[("-P", Either)])),
    ("ssh-keygen", Program(&[("-N", Apart), ("-P", Apart)])),
    ("openssl", Program(&[("-k", Apart)])),
    ("ldapsearch,ldapadd,ldapmodify", Program(&[("-w", Apart)])),
    ("secret set ", Program(&[("--body", Apart), ("-b", Either)])),
    ("sqlplus ,oracle:thin:", Oracle),
    ("is generated for ,Unseal Key ,Recovery Key ", Announced),
    ("sudo -S,sudo -kS,sudo -k -S,word-stdin,--with-token,chpasswd", Piped),
    ("htpasswd ", Htpasswd),
    (":5432:", PgPass),
];

#[derive(Clone, Copy)]
pub(super) struct Trigger {
    pub text: &'static [u8],
    pub shape: Shape,
    /// The next trigger that starts alike; 0 if none does.
    next: u8,
}

/// Five bits a byte. Letters fold to one case, and whatever else triggers use shares what is left.
const CLASS: [u8; 256] = {
    let mut class = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        class[byte as usize] = match byte.to_ascii_lowercase() {
            letter @ b'a'..=b'z' => letter - b'a' + 1,
            b'0'..=b'9' => 27,
            b'_' => 28,
            b'-' | b'~' | b'@' => 29,
            b'.' | b':' => 30,
            b'/' => 31,
            _ => 0,
        };
        byte += 1;
    }
    class
};

/// For each three classes the first trigger that starts so, the triggers, counted from 1; and for
/// each, a bit per class of fourth byte that it or a later one in its list could have.
static INDEX: ([u8; 1 << 15], [Trigger; 256], [u32; 256]) = {
    let mut fourth = [0; 256];
    let (mut first, mut triggers, mut count) = ([0; 1 << 15], [Trigger { text: &[], shape: Name, next: 0 }; 256], 0u8);
    // Backwards, so that each list ends up in the order of `SHAPES`. Two-byte texts go first, to be tried last.
    let mut row = 2 * SHAPES.len();
    while row > 0 {
        row -= 1;
        let (mut texts, shape) = (SHAPES[row % SHAPES.len()].0.as_bytes(), SHAPES[row % SHAPES.len()].1);
        while !texts.is_empty() {
            let mut length = 0;
            while length < texts.len() && texts[length] != b',' {
                length += 1;
            }
            let (text, rest) = texts.split_at(length);
            texts = if rest.is_empty() { rest } else { rest.split_at(1).1 };
            if (length == 2) != (row >= SHAPES.len()) {
                continue;
            }
            let start = (CLASS[text[0] as usize] as usize) << 10 | (CLASS[text[1] as usize] as usize) << 5;
            let (mut third, last) = if length == 2 {
                (1, 27)
            } else {
                (CLASS[text[2] as usize] as usize, CLASS[text[2] as usize] as usize)
            };
            count += 1;
            triggers[count as usize] = Trigger { text, shape, next: first[start | third] };
            let own = if length > 3 { 1 << CLASS[text[3] as usize] } else { u32::MAX };
            fourth[count as usize] = own | fourth[first[start | third] as usize];
            while third <= last {
                first[start | third] = count;
                third += 1;
            }
        }
    }
    (first, triggers, fourth)
};

/// Calls `found` for each trigger whose text may start at a position; it returns where to go on from.
pub(super) fn each(text: &[u8], mut found: impl FnMut(usize, &Trigger) -> Option<usize>) {
    let (first, triggers, fourth) = &INDEX;
    let mut from = 0;
    while let Some((at, mut next)) = next_start(text, from, first) {
        from = at + 1;
        let after = text.get(at + 3).map_or(0, |&byte| CLASS[usize::from(byte)]);
        while fourth[usize::from(next)] >> after & 1 == 1 && from == at + 1 {
            let trigger = &triggers[usize::from(next)];
            from = found(at, trigger).map_or(from, |end| end.max(from));
            next = trigger.next;
        }
    }
}

/// The next three bytes that some trigger starts with. This loop is where the time goes.
#[inline(never)]
fn next_start(text: &[u8], mut at: usize, first: &[u8; 1 << 15]) -> Option<(usize, u8)> {
    let class = |byte: u8| usize::from(CLASS[usize::from(byte)]);
    let look_up = |three: [usize; 3]| first[(three[0] << 10 | three[1] << 5 | three[2]) & 0x7fff];
    let mut before = class(*text.get(at)?) << 5 | class(*text.get(at + 1)?);
    // Four at a time, with one branch for all.
    while let Some(&[a, b, c, d]) = text.get(at + 2..at + 6) {
        let window = before << 20 | class(a) << 15 | class(b) << 10 | class(c) << 5 | class(d);
        if first[window >> 15 & 0x7fff]
            | first[window >> 10 & 0x7fff]
            | first[window >> 5 & 0x7fff]
            | first[window & 0x7fff]
            != 0
        {
            break;
        }
        (before, at) = (window & 0x3ff, at + 4);
    }
    text[at..]
        .array_windows()
        .map(|three| look_up(three.map(class)))
        .enumerate()
        .find(|(_, number)| *number != 0)
        .map(|(offset, number)| (at + offset, number))
}
