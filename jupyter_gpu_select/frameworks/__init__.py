"""What ML frameworks see, say and achieve. No Jupyter imports, and no framework is loaded in this process.

Files named *_script.py run in a user's interpreter: standard library only, Python 3.8 and later.
"""
