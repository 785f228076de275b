package login

import (
	"errors"
	"flag"
	"net"
	"net/url"
	"os"
	"strings"
	"time"
)

// Options are the login's flags.
type Options struct {
	// URL is the origin at which browsers reach the server, or "". Check writes it as browsers do.
	URL             string
	SessionLifetime time.Duration

	Issuer, ClientID, ClientSecret, Scopes, CAFile string
	ImpersonatePrefix, UsernameClaim, GroupsClaim  string
}

// AddFlags also reads $OIDC_CLIENT_SECRET, which has no place in an argument list.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	o.ClientSecret = os.Getenv("OIDC_CLIENT_SECRET")
	flags.StringVar(&o.URL, "url", "", "The `URL` at which browsers reach the server.")
	flags.DurationVar(&o.SessionLifetime, "session-lifetime", 12*time.Hour, "How long a browser's login lasts at most.")
	flags.StringVar(&o.Issuer, "oidc-issuer", "", "The `URL` of an OIDC provider. Without one, users paste a token.")
	flags.StringVar(&o.ClientID, "oidc-client-id", "",
		"The server's client `ID` at the provider. Its secret, if it has one, is $OIDC_CLIENT_SECRET.")
	flags.StringVar(&o.Scopes, "oidc-scopes", "openid,email,profile", "Comma-separated `scopes` to ask for.")
	flags.StringVar(&o.CAFile, "oidc-ca-file", "", "A PEM `file` of the authorities to trust for the provider.")
	flags.StringVar(&o.ImpersonatePrefix, "oidc-impersonate-prefix", "",
		"Impersonate the provider's users and groups, with this `prefix`, and do not send Kubernetes their ID tokens.")
	flags.StringVar(&o.UsernameClaim, "oidc-username-claim", "email", "The `claim` that names the user to impersonate.")
	flags.StringVar(&o.GroupsClaim, "oidc-groups-claim", "groups", "The `claim` that lists the groups to impersonate.")
}

// Check returns an error that names the flag.
func (o *Options) Check() error {
	if o.URL != "" {
		address := secureURL(o.URL)
		if address == nil || address.Path != "" && address.Path != "/" {
			return errors.New("--url must be https://HOST or https://HOST:PORT, without a path")
		}
		defaultPort := map[string]string{"https": ":443", "http": ":80"}[address.Scheme]
		o.URL = address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
	}
	switch prefix := o.ImpersonatePrefix; {
	case o.SessionLifetime < time.Second:
		return errors.New("--session-lifetime must be at least 1s")
	case o.Issuer == "" && (o.ClientID != "" || o.CAFile != "" || prefix != ""):
		return errors.New("--oidc-issuer must be set for the other --oidc flags")
	case o.Issuer == "":
		return nil
	case secureURL(o.Issuer) == nil:
		return errors.New("--oidc-issuer must be an https:// URL")
	case o.ClientID == "":
		return errors.New("--oidc-client-id must be set with --oidc-issuer")
	case o.URL == "":
		return errors.New("--url must be set with --oidc-issuer, as the provider sends users back there")
	case prefix == "":
		return nil
	case !isName(prefix) || strings.HasPrefix(prefix, reserved) || strings.HasPrefix(reserved, prefix):
		return errors.New("--oidc-impersonate-prefix must be one such as oidc:, which leads to no system: name")
	case o.UsernameClaim == "":
		return errors.New("--oidc-username-claim must be set with --oidc-impersonate-prefix")
	}
	return nil
}

// secureURL returns nil unless what is sent to the URL is encrypted, or stays on the machine.
func secureURL(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.User != nil || strings.ContainsAny(text, "?#") {
		return nil
	}
	host := address.Hostname()
	local := strings.HasSuffix("."+host, ".localhost") || net.ParseIP(host).IsLoopback()
	if address.Scheme == "https" || address.Scheme == "http" && local {
		return address
	}
	return nil
}
