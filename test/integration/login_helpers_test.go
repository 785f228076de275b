package integration

import "github.com/remora-ray/remora/test/browser"

// consoleURL is the shared console's address, with its last slash.
func (s *Server) consoleURL() string { return s.APIConfig("").Host + "/" }

// openLoggedIn starts a browser, pastes a token into the login page, and waits for the shared console.
func (s *Server) openLoggedIn(token string) consoleTab {
	s.env.T.Helper()
	tab := consoleTab{browser.Open(s.env.Namespace, s.consoleURL()), s.consoleURL(), s.env.Name, s.Stop}
	tab.logInWithToken(token)
	return tab
}

// logInWithToken begins at the login page.
func (c consoleTab) logInWithToken(token string) {
	c.Fill("#token", token)
	c.Click("#paste button")
	c.See(".account", "Log out")
}
