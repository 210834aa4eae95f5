"""Each module here has a Typer `app` whose commands join `peermf`. Heavy imports go inside the commands."""
