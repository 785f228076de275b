package harness

import (
	"os"
	"regexp"
	"strings"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// ShellBlocks returns the blocks of shell commands that hold a text, from a Markdown file in the checkout.
func ShellBlocks(path, holding string) (blocks []string, err error) {
	page, err := os.ReadFile(Path(path))
	for _, match := range shellBlock.FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(match[1], holding) {
			blocks = append(blocks, match[1])
		}
	}
	return blocks, err
}
