//! Who may ask: no web page, and for `/learn` only whoever holds the token.
//!
//! A page can make the user's browser send requests to a local server in two ways. It can post
//! across sites, and then the browser adds `Origin`. Or it can point its own name at this machine
//! (DNS rebinding), and then `Host` has that name.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Version};
use pairnet::text::{quoted, shell_word};
use pairnet::{Error, Result};
use subtle::ConstantTimeEq;

use crate::refusal::{Answer, Refusal};
use crate::{Mode, Options};

pub struct Access {
    hosts: Vec<String>,
    token: Option<String>,
}

pub fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Refuses a request with several `Host` headers, or with none unless it is older than HTTP/1.1, as
/// RFC 9112 demands.
pub fn check_host_count(headers: &HeaderMap, version: Version) -> Answer<()> {
    match headers.get_all(HOST).iter().count() {
        0 if version >= Version::HTTP_11 => Err(Refusal::bad("the Host header is missing")),
        0 | 1 => Ok(()),
        _ => Err(Refusal::bad("there is more than one Host header")),
    }
}

impl Access {
    pub fn new(Options { listen, hosts, mode, .. }: &Options) -> Result<Self> {
        let token = match mode {
            Mode::Learn { token: None, .. } if !is_loopback(listen.ip()) => {
                return Err(Error::usage(format!(
                    "anyone who can reach {listen} could change the model; set PAIRNET_TOKEN or --token, or listen on 127.0.0.1"
                )));
            }
            Mode::Learn { token, .. } => token.as_ref().map(|token| token.trim().to_owned()),
            Mode::Read | Mode::Map => None,
        };
        let is_sound =
            |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        if !token.iter().all(is_sound) {
            return Err(Error::usage(
                "the token must be one word of printable ASCII, and not empty",
            ));
        }
        let name = |host: &String| match host.parse::<Authority>() {
            Ok(authority) => Ok(authority.host().to_owned()),
            Err(_) => Err(Error::usage(format!("{} is not a host name", quoted(host)))),
        };
        Ok(Self { hosts: hosts.iter().map(name).collect::<Result<_>>()?, token })
    }

    /// Refuses what may have come from a web page. Off loopback a service goes by names that it
    /// cannot know, so there `Host` is checked only if some have been given.
    pub fn admit(&self, headers: &HeaderMap, on_loopback: bool) -> Answer<()> {
        if headers.contains_key(ORIGIN) {
            let message = "web pages may not call this server; send no Origin header";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        if !on_loopback && self.hosts.is_empty() {
            return Ok(());
        }
        let Some(host) = headers.get(HOST) else { return Ok(()) };
        let host = Authority::try_from(host.as_bytes())
            .map_err(|_| Refusal::bad("the Host header is not a name or an address"))?;
        let name = host.host();
        let mut known = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        if known.any(|known| known.eq_ignore_ascii_case(name))
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        {
            return Ok(());
        }
        let message = format!(
            "the Host {} may be a web page's; use localhost or an address, or start the server with --allow-host {}",
            quoted(name),
            shell_word(name)
        );
        Err(Refusal::new(StatusCode::FORBIDDEN, message))
    }

    /// Refuses a change to the model without the token, or of a type that a form could have sent:
    /// old browsers post forms with no `Origin`.
    pub fn admit_to_learn(&self, headers: &HeaderMap) -> Answer<()> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("");
        let (scheme, given) = header(AUTHORIZATION).split_once(' ').unwrap_or_default();
        let is_given = |token: &String| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        };
        if !self.token.iter().all(is_given) {
            let message =
                "the token is wrong or missing; add the header 'Authorization: Bearer TOKEN'";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
        }
        let media_type = header(CONTENT_TYPE).split(';').next().unwrap_or("");
        if !media_type.trim().eq_ignore_ascii_case("application/json") {
            let message = "add the header 'Content-Type: application/json', which tells this request from a web form";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        Ok(())
    }
}

/// These rules are for addresses that a test should not listen on.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::Limits;

    fn access(listen: &str, token: Option<&str>, hosts: &[&str]) -> Result<Access> {
        Access::new(&Options {
            baseline: None,
            listen: listen.parse().unwrap(),
            hosts: hosts.iter().map(|&host| host.to_owned()).collect(),
            mode: Mode::Learn {
                checkpoint_every: Default::default(),
                token: token.map(Into::into),
                force: false,
            },
            limits: Limits::DEFAULT,
        })
    }

    #[test]
    fn learning_needs_a_token_on_every_address_but_loopback() {
        for listen in ["127.0.0.1:1", "127.8.8.8:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(access(listen, None, &[]).is_ok(), "{listen}");
        }
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            assert!(access(listen, None, &[]).is_err(), "{listen}");
            let guarded = access(listen, Some("secret"), &[]).unwrap();
            let refusal = guarded.admit_to_learn(&HeaderMap::new()).unwrap_err();
            assert_eq!(refusal.status, StatusCode::UNAUTHORIZED);
        }
    }

    #[test]
    fn off_loopback_any_name_will_do_until_some_are_given() {
        let headers = HeaderMap::from_iter([(HOST, "ranker.test:80".parse().unwrap())]);
        let admits = |hosts: &[&str], on_loopback| {
            access("0.0.0.0:80", Some("secret"), hosts)
                .unwrap()
                .admit(&headers, on_loopback)
                .is_ok()
        };
        assert!(admits(&[], false) && admits(&["Ranker.test"], false));
        assert!(!admits(&["other.test"], false) && !admits(&[], true));
    }
}
