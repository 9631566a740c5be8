"""The routes of exo, a server for clusters, so that its clients work with Ingle."""
