package httpin

// Route is one row of the table of routes.
type Route struct {
	Method, Path string
	Native       bool
}

// Routes lists all that the listener answers.
func Routes() (all []Route) {
	for _, r := range routes() {
		all = append(all, Route{r.method, r.path, r.api == native})
	}
	return all
}
