package packaging

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remora-ray/remora/test/harness"
)

var (
	codeBlock     = regexp.MustCompile("(?s)```.*?```")
	relativeLink  = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnAnchor = regexp.MustCompile(`[^\w -]`)
	// A path that follows a slash is part of a URL, and names someone else's docs.
	manualPath = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.\w+(?:#[\w-]+)?)`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	links := 0
	for _, page := range sourceFiles(t, ".md") {
		for _, link := range relativeLink.FindAllStringSubmatch(prose(t, page), -1) {
			links++
			target := path.Join(path.Dir(page), link[1])
			if strings.HasPrefix(link[1], "#") {
				target = page + link[1]
			}
			if err := resolve(t, target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			}
		}
	}
	if links == 0 {
		t.Error("found no link")
	}
}

func TestEveryPageThatTheSourceNamesExists(t *testing.T) {
	paths := 0
	for _, file := range sourceFiles(t, "") {
		for _, named := range manualPath.FindAllStringSubmatch(readSource(t, file), -1) {
			paths++
			if err := resolve(t, named[1]); err != nil {
				t.Errorf("%s names %s: %v", file, named[1], err)
			}
		}
	}
	if paths == 0 {
		t.Error("found no path of the manual")
	}
}

// resolve looks for a path in the checkout and, if it has an anchor, for the heading that GitHub gives that anchor.
func resolve(t *testing.T, target string) error {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := os.Stat(harness.Path(file)); err != nil || anchor == "" {
		return err
	}
	hasAnchor := func(match []string) bool {
		return anchor == strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	}
	if !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(t, file), -1), hasAnchor) {
		return fmt.Errorf("%s has no such heading", file)
	}
	return nil
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(readSource(t, page), "")
}

func readSource(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Path(file))
	must(t, err)
	return string(content)
}

// sourceFiles lists the checkout's files that have a suffix, without what git and the build keep there.
func sourceFiles(t *testing.T, suffix string) (files []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(harness.Path(".")), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(file, suffix):
			files = append(files, file)
		}
		return nil
	}))
	return files
}
