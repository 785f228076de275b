package console

import "io/fs"

// Files are those of the page, such as css/theme.css.
func Files() fs.FS {
	files, _ := fs.Sub(embedded, "page") // It fails only for a name that is not valid.
	return files
}
