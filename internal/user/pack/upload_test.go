package pack

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"
)

func TestAnUploadedEnvironmentMayNameNoFile(t *testing.T) {
	for text, want := range map[string]string{
		"working_dir: /etc":                       "working_dir must be left out",
		"working_dir: s3://a/b.zip":               "working_dir must be left out",
		"py_modules: ['s3://a/b.zip', upload.go]": "py_modules[1] must be a URI",
		"pip: upload.go":                          "pip must list its packages",
		"uv: {packages: upload.go}":               "uv must list its packages",
		"conda: ../../../.golangci.yml":           "conda must hold the environment",
	} {
		if _, err := PrepareUploaded(text, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
	got, err := PrepareUploaded("{working_dir: ., pip: [a], conda: base}", []byte("zip"))
	if err != nil {
		t.Fatal(err)
	}
	if string(got.JSON) != `{"conda":"base","pip":["a"],"working_dir":"gcs://`+got.Packages[0].Name+`"}` {
		t.Errorf("it is %s", got.JSON)
	}
}

func TestUploadedFilesKeepTheirPathsInsideTheFolder(t *testing.T) {
	var upload Upload
	if err := upload.Add("./src/a.py", strings.NewReader("print(1)")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", ".", "/etc/a", "../a", "src/../../a", "src/a.py", "a\x00", "\xff"} {
		if upload.Add(name, strings.NewReader("")) == nil {
			t.Errorf("%q was taken", name)
		}
	}
	content, _ := upload.Archive()
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := fs.ReadFile(archive, "src/a.py"); string(got) != "print(1)" || len(archive.File) != 1 {
		t.Errorf("%d files, with %q", len(archive.File), got)
	}
	for want, content := range map[string][]byte{
		"": content, "not a zip file": content[:len(content)-1],
		"inside the folder": bytes.ReplaceAll(content, []byte("src/"), []byte("../a")),
		"20000 files":       bytes.Repeat([]byte("PK\x01\x02"), maxUploadedFiles+1),
	} {
		err := CheckArchive(content)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
