package plugin

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/remora-ray/remora/internal/user/submit"
)

// addressFlags are --address, --headers and --verify.
type addressFlags struct{ url, headers, verify string }

func (f addressFlags) parseHeaders() (headers map[string]string, err error) {
	text := cmp.Or(f.headers, os.Getenv("RAY_JOB_HEADERS"))
	if text != "" && json.Unmarshal([]byte(text), &headers) != nil {
		return nil, errors.New("--headers or RAY_JOB_HEADERS must be a JSON object of strings")
	}
	return headers, nil
}

// token returns the bearer token among the headers, if there is one.
func (f addressFlags) token() string {
	headers, _ := f.parseHeaders() // parse has refused bad ones.
	for name, value := range headers {
		token, bearer := strings.CutPrefix(value, "Bearer ")
		if bearer && strings.EqualFold(name, "Authorization") {
			return token
		}
	}
	return ""
}

// parse returns nil if no address was given.
func (f addressFlags) parse() (*submit.Address, error) {
	headers, err := f.parseHeaders()
	if err != nil || f.url == "" {
		return nil, err
	}
	address, err := url.Parse(f.url)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("--address must be a URL such as https://ray.example.com")
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if verify, err := strconv.ParseBool(f.verify); err == nil {
		security.InsecureSkipVerify = !verify
	} else {
		authorities, err := os.ReadFile(f.verify)
		if err != nil {
			return nil, fmt.Errorf("--verify: %w", err)
		}
		if security.RootCAs = x509.NewCertPool(); !security.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--verify: %s holds no certificate in PEM", f.verify)
		}
	}
	return submit.NewAddress(f.url, headers, security), nil
}
