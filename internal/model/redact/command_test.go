package redact

import (
	"slices"
	"strings"
	"testing"
)

func TestCredentialsInACommandAreFoundAndMasked(t *testing.T) {
	hub := "hf_" + strings.Repeat("a", 34)
	for _, test := range []struct{ command, masked, found string }{
		{"a --password hunter22 --lr 1", "a --password *** --lr 1", "hunter22"},
		{"a --password \\\n  'two words' b", "a --password \\\n  '***' b", "two words"},
		{`a --hf-token="x1" --token=-x2`, `a --hf-token="***" --token=***`, "x1,-x2"},
		{"HF_TOKEN=x1 a; export DB_PASS=x2&&b", "HF_TOKEN=*** a; export DB_PASS=***&&b", "x1,x2"},
		{`a --env WANDB_KEY=x1 --opts="--secret x2"`, `a --env WANDB_KEY=*** --opts="--secret ***"`, "x1,x2"},
		{`a db.password=x1 --with '{"api_key": "x2"}'`, `a db.password=*** --with '{"api_key": "***"}'`, "x1,x2"},
		{"curl -H 'Authorization: Bearer x1'", "curl -H 'Authorization: Bearer ***'", "x1"},
		{"login " + hub, "login ***", hub},
		{"get https://me:p@ss1@host/repo@v1", "get https://***@v1", "p@ss1"},
		{"get redis://:pa/ss@host", "get redis://***@host", "pa/ss"},
		{"get https://0123456789abcdef0123@host", "get https://***@host", "0123456789abcdef0123"},
		// These would be masked all through the log.
		{"pip install git+https://example.com/org/repo@v1", "pip install git+https://***@v1", ""},
		{"pull https://example.com:8443/org/image@sha256", "pull https://***@sha256", ""},
		{"read abfss://training-data@account", "read abfss://***@account", ""},
		{"a --sort-key timestamp", "a --sort-key ***", ""},
	} {
		masked, found := Command(test.command), InCommand(test.command)
		if masked != test.masked || strings.Join(slices.Compact(found), ",") != test.found {
			t.Errorf("%s\nbecomes %s and has %q, want %s and %s", test.command, masked, found, test.masked, test.found)
		}
	}
}

func TestSettingsInACommandAreNoCredentials(t *testing.T) {
	for _, command := range []string{
		"LR=0.01 MAX_TOKENS=4096 python a.py --max-tokens 4096 --tokenizer bert-base --passes 3 --author someone",
		"a --eos-token '<|endoftext|>' --pad_token </s> --secret-name hub-secret --password-file /run/password",
		`a --token $TOKEN --api-key "${KEY}" --use-auth train.py --no-password data.csv --auth --verbose --token`,
	} {
		if masked, found := Command(command), InCommand(command); masked != command || found != nil {
			t.Errorf("%s\nbecomes %s and has %q", command, masked, found)
		}
	}
}
