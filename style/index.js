import './base.css';
import './controls.css';
import './devices.css';
import './kernels.css';
import './bars.css';
import './compare.css';
