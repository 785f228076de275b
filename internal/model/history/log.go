package history

// File is a recorded log file.
type File struct {
	Attempt int32 `json:"attempt"`
	// Path is a Pod's Folder, a slash, and the file's path in Ray's log folder.
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Driver marks the log of the attempt's own job.
	Driver bool `json:"driver,omitempty"`
	// Whole says that the file has ended, and was recorded without a gap.
	Whole bool `json:"whole,omitempty"`
}

// Piece is a part of a log: some text, a gap, or the end of the reply.
type Piece struct {
	Text []byte `json:"text,omitempty"`
	// Gap says in a sentence what is missing at this place, and why.
	Gap string `json:"gap,omitempty"`
	// End is set on the last piece alone.
	End *LogEnd `json:"end,omitempty"`
}

// LogEnd says where a reply stopped.
type LogEnd struct {
	// Next is the From of a query for what follows.
	Next int64 `json:"next"`
	// Growing says that more may follow.
	Growing bool `json:"growing,omitempty"`
}

// GapLine returns the line that stands for a gap in a file.
func GapLine(gap string) string { return "[remora: " + gap + "]\n" }

// Match is a line that a search found.
type Match struct {
	Attempt int32  `json:"attempt"`
	Path    string `json:"path"`
	// Line counts from 1, as in the download.
	Line int64  `json:"line"`
	Text string `json:"text"`
}

// Matches is the result of a search.
type Matches struct {
	Matches []Match `json:"matches"`
	// More says that the search stopped at its limit.
	More bool `json:"more,omitempty"`
	// Gaps counts the gaps in what was searched.
	Gaps int `json:"gaps,omitempty"`
}
